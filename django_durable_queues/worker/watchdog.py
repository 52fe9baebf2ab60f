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
from .vitals import Vitals


def die(vitals: Vitals) -> NoReturn:
    """Stop every body at once, with the subprocesses that they started."""
    vitals.blameless = True
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def start(lifeline: int, vitals: Vitals, on_drain: Callable[[], None]) -> None:
    """`lifeline` is a pipe that nobody writes to, and whose other end only the supervisor holds."""
    if sys.platform == "linux":
        # The kernel itself kills the process group when the pipe closes, so no body can delay it.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        poll = select.poll()
        poll.register(lifeline, select.POLLIN)
        while not poll.poll(vitals.look_in * 1000) and not vitals.overdue:
            vitals.memory, vitals.alive_at = resident_bytes(), time.monotonic()
            if vitals.drain:
                on_drain()
        die(vitals)

    threading.Thread(target=watch, name="durable-queues-watchdog", daemon=True).start()
