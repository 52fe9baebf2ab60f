"""A worker process, as its supervisor sees it."""

import ctypes
import os
import signal
import tempfile
import time
from contextlib import suppress
from uuid import uuid4

from .options import Options
from .spawn import spawn
from .vitals import Vitals


class Child:
    def __init__(self, options: Options) -> None:
        self.id = str(uuid4())
        self.stopped_at: float | None = None
        lifeline, self.lifeline = os.pipe()
        with tempfile.TemporaryFile() as memory:
            memory.truncate(ctypes.sizeof(Vitals))
            self.vitals = Vitals.map(memory.fileno())
            job = {"id": self.id, "vitals": memory.fileno(), "lifeline": lifeline}
            # Its own process group, which is killed whole: no body's subprocess outlives its slot.
            self.process = spawn(
                options, job, pass_fds=(memory.fileno(), lifeline), start_new_session=True
            )
        os.close(lifeline)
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
        os.close(self.lifeline)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        return self.process.returncode

    def kill(self) -> None:
        self.vitals.blameless = True
        self._kill_group()

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
