"""How other threads hand things to the dequeue loop, and how the loop sleeps."""

import os
import select
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Inbox(Generic[T]):
    def __init__(self) -> None:
        self.items: deque[T] = deque()
        self.reader, self.writer = os.pipe()
        self.asleep = False

    def put(self, item: T) -> None:
        self.items.append(item)
        self.wake()

    def wake(self) -> None:
        if self.asleep:
            self.asleep = False
            os.write(self.writer, b".")

    def sleep(self, seconds: float, socket: int) -> bool:
        """Sleep until an item comes or the socket has input. Return whether it has."""
        poll = select.poll()
        poll.register(self.reader, select.POLLIN)
        poll.register(socket, select.POLLIN)
        # Set before the items are checked, so that whoever adds one too late to be seen wakes us.
        self.asleep = True
        readable = dict(poll.poll(0 if self.items else max(seconds, 0) * 1000))
        self.asleep = False
        if self.reader in readable:
            os.read(self.reader, 4096)
        return socket in readable
