"""The memory that a worker shares with its supervisor.

Either can read it while the other is frozen, or busy in a call that holds the GIL.
"""

import ctypes
import json
import mmap
import os
import time
from typing import Self

from ..store.finish import Outcome

# The seconds between two looks at a worker.
SOONEST, LATEST = 0.05, 0.25


class ProcessInfo(ctypes.Structure):
    _fields_ = (
        # From the supervisor: when, on the monotonic clock, shared slots must have been given up.
        ("deadline", ctypes.c_double),
        # From the supervisor: claim no more, and exit when nothing runs.
        ("drain", ctypes.c_bool),
        # From the worker: it has registered.
        ("started", ctypes.c_bool),
        # From the worker: it runs a body that counts against a limit across processes.
        ("holds_shared", ctypes.c_bool),
        # From the worker: it claims no more and wants a replacement.
        ("retiring", ctypes.c_bool),
        # From the worker: when it last had the GIL, and when its first timeout falls, or 0.
        ("alive_at", ctypes.c_double),
        ("timeout_at", ctypes.c_double),
        # From the worker: how many workflows it has claimed, and its resident bytes.
        ("claims", ctypes.c_int64),
        ("memory", ctypes.c_int64),
        # From the worker: the size of the outcomes that follow these fields in the file.
        ("outcomes_size", ctypes.c_int64),
        # From whichever kills the worker on purpose: its death counts against no workflow.
        ("on_purpose", ctypes.c_bool),
    )

    @classmethod
    def map(cls, fd: int) -> Self:
        return cls.from_buffer(mmap.mmap(fd, ctypes.sizeof(cls)))

    def leave_outcomes(self, fd: int, outcomes: list[Outcome]) -> None:
        """Hand over outcomes that may be stored only once this process is gone."""
        self.outcomes_size = os.pwrite(fd, json.dumps(outcomes).encode(), ctypes.sizeof(self))

    def read_outcomes(self, fd: int) -> list[Outcome]:
        return list(json.loads(os.pread(fd, self.outcomes_size, ctypes.sizeof(self)) or "[]"))

    @property
    def look_in(self) -> float:
        """When whoever watches the worker should look again: soon, if it may become overdue."""
        return min(max(self.deadline - time.monotonic(), SOONEST), LATEST)

    @property
    def overdue(self) -> bool:
        """Whether others may soon be given the slots that this worker's bodies still use."""
        return bool(self.holds_shared and time.monotonic() > self.deadline)
