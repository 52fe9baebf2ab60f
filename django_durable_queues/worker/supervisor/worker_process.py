"""A worker process, as its supervisor sees it."""

import ctypes
import math
import os
import signal
import tempfile
import time
from contextlib import suppress
from uuid import uuid4

from ...store.finish import Outcome
from ..options import Options
from ..process_info import ProcessInfo
from ..spawn import spawn


class WorkerProcess:
    def __init__(self, options: Options) -> None:
        self.id = str(uuid4())
        self.killed = False
        self.kill_at = math.inf
        # Whether it has passed --max-workflows or --max-memory.
        self.spent = False
        self.stopped_at: float | None = None
        pipe, self.pipe = os.pipe()
        self.outcomes: list[Outcome] = []
        self.memory = tempfile.TemporaryFile()  # noqa: SIM115
        self.memory.truncate(ctypes.sizeof(ProcessInfo))
        self.info = ProcessInfo.map(self.memory.fileno())
        job = {"id": self.id, "info": self.memory.fileno(), "pipe": pipe}
        # Its own process group, which is killed whole: no body's subprocess outlives its slot.
        self.process = spawn(
            options, job, pass_fds=(self.memory.fileno(), pipe), start_new_session=True
        )
        os.close(pipe)
        self.pid = self.process.pid

    def poll(self) -> int | None:
        """The exit code, once the process has ended. Also notes when it is stopped or continued."""
        pid, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        if not pid:
            return None
        if os.WIFSTOPPED(status) or os.WIFCONTINUED(status):
            self.stopped_at = time.monotonic() if os.WIFSTOPPED(status) else None
            return None
        self._kill_group()
        os.close(self.pipe)
        with self.memory:
            self.outcomes = self.info.read_outcomes(self.memory.fileno())
        self.process.returncode = os.waitstatus_to_exitcode(status)
        return self.process.returncode

    def stop(self, timeout: float) -> None:
        """Let it finish what it runs, for this many seconds."""
        self.info.drain = True
        self.kill_at = min(self.kill_at, time.monotonic() + timeout)

    def kill(self, on_purpose: bool = True) -> None:
        self.killed = True
        self.info.on_purpose |= on_purpose
        self._kill_group()

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
