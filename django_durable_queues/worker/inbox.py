"""How other threads hand things to the dequeue loop, and how the loop sleeps."""

import os
import select
from collections import deque


class Inbox[T]:
    def __init__(self) -> None:
        self.items: deque[T] = deque()
        self.reader, self.writer = os.pipe()
        # While the loop sleeps: how many items it waits for.
        self.awaited = 0

    def put(self, item: T) -> None:
        self.items.append(item)
        self.tell()

    def tell(self) -> None:
        if len(self.items) >= self.awaited:
            self.wake()

    def wake(self) -> None:
        if self.awaited:
            self.awaited = 0
            os.write(self.writer, b".")

    def sleep(self, seconds: float, socket: int, count: int = 1) -> bool:
        """Sleep until there are so many items, or the socket has input. Return whether it has."""
        poll = select.poll()
        poll.register(self.reader, select.POLLIN)
        poll.register(socket, select.POLLIN)
        # Set before the items are counted, so that whoever adds one too late to be seen wakes us.
        self.awaited = max(count, 1)
        readable = dict(poll.poll(0 if len(self.items) >= count else max(seconds, 0) * 1000))
        self.awaited = 0
        if self.reader in readable:
            os.read(self.reader, 4096)
        return socket in readable
