"""The memory that a worker shares with its supervisor.

Either can read it while the other is frozen, or busy in a call that holds the GIL.
"""

import ctypes
import mmap
import time
from typing import Self


class Vitals(ctypes.Structure):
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
        # From whichever kills the worker on purpose: its death counts against no workflow.
        ("blameless", ctypes.c_bool),
    )

    @classmethod
    def map(cls, fd: int) -> Self:
        return cls.from_buffer(mmap.mmap(fd, ctypes.sizeof(cls)))

    @property
    def overdue(self) -> bool:
        """Whether others may soon be given the slots that this worker's bodies still use."""
        return bool(self.holds_shared and time.monotonic() > self.deadline)
