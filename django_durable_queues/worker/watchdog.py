"""A worker's own watch over its supervisor."""

import fcntl
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from .measures import resident_bytes
from .process_info import ProcessInfo


def die(info: ProcessInfo) -> NoReturn:
    """Stop every body at once, with the subprocesses that they started."""
    info.on_purpose = True
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def start(pipe: int, info: ProcessInfo, on_drain: Callable[[], None]) -> None:
    """`pipe` is a pipe that nobody writes to, and whose other end only the supervisor holds."""
    if sys.platform == "linux":
        # The kernel itself kills the process group when the pipe closes, so no body can delay it.
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        poll = select.poll()
        poll.register(pipe, select.POLLIN)
        while not poll.poll(info.look_in * 1000) and not info.overdue:
            info.memory, info.alive_at = resident_bytes(), time.monotonic()
            if info.drain:
                on_drain()
        die(info)

    threading.Thread(target=watch, name="durable-queues-watchdog", daemon=True).start()
