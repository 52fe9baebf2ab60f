"""Running a workflow that has been near several crashes in a process of its own.

That process writes under the claim of the worker that started it, and dies with that worker.
"""

import os
import select
import subprocess
import threading
import time
from contextlib import suppress

from django.db import Error as DatabaseError

from ..api import registry
from ..models import Step
from ..store.claim.asks import Claimed
from ..store.wake import SURVEY
from . import body_connections
from .execution import Execution
from .histories import read_histories
from .loop import Loop
from .options import GRACE, Options
from .outcomes import conclude, crash
from .spawn import describe_exit, spawn

# Two crashes isolate all that a worker ran. If they all loaded the project at once, they would
# take the memory and processor time whose lack may have caused those crashes.
_loading = threading.Lock()
# How long one that does not finish loading holds up the next.
LOAD_PATIENCE = 60


def is_needed(execution: Execution) -> bool:
    """Any workflow may be near one crash. Past that it is isolated, before a crash can fail it."""
    crashes = execution.claimed.crashes
    return crashes > 0 and crashes >= min(2, execution.workflow.max_recoveries)


def start(loop: Loop, execution: Execution) -> None:
    def run() -> None:
        _run(loop.id, loop.options, execution)
        loop.inbox.put(execution)

    threading.Thread(target=run, daemon=True).start()


def _run(worker: str, options: Options, execution: Execution) -> None:
    try:
        process = _load(worker, options, execution)
        how = describe_exit(_wait(process, execution)) if process else "was not needed"
    except OSError as error:
        how = f"could not start ({error})"
    with suppress(DatabaseError):
        execution.history.size += Step.objects.filter(
            workflow__id=execution.id, claim=execution.claim
        ).count()
    body_connections.close_all()
    # If the process stored an outcome, the claim is over and this one is refused.
    cause = f"The process that ran it alone {how}."
    execution.outcome = conclude(execution) if execution.cancelled else crash(execution, cause)


def _load(worker: str, options: Options, execution: Execution) -> subprocess.Popen[bytes] | None:
    """Start its process once no other is loading, unless it has been cancelled by then."""
    with _loading:
        if execution.cancel_asked:
            return None
        loaded, loading = os.pipe()
        with os.fdopen(loaded, "rb") as closed_when_loaded:
            job = {
                "id": worker,
                "claimed": execution.claimed,
                "module": execution.workflow.function.__module__,
                "loading": loading,
            }
            try:
                process = spawn(options, job, pass_fds=[loading])
            finally:
                os.close(loading)
            poll = select.poll()
            poll.register(closed_when_loaded, select.POLLIN)
            poll.poll(LOAD_PATIENCE * 1000)
    if execution.timeout and not execution.cancel_asked:
        execution.stop_at = time.monotonic() + execution.timeout
    return process


def _wait(process: subprocess.Popen[bytes], execution: Execution) -> int:
    # It gives itself up after the grace, unless its body holds the GIL.
    while time.monotonic() < execution.stop_at + 2 * GRACE:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(1)
    process.kill()
    return process.wait()


class IsolatedLoop(Loop):
    def __init__(self, id: str, options: Options, claimed: Claimed) -> None:
        super().__init__(id, options)
        self.unstarted = [Execution(self, claimed, registry.workflows[claimed.name])]

    def connected(self) -> None:
        self.survey()
        read_histories(self.link, self.id, self.unstarted)
        self.start(self.unstarted)
        self.unstarted = []

    def cycle(self) -> float | None:
        self.collect()
        self.outbox.flush()
        if SURVEY in self.link.hints or time.monotonic() >= self.survey_at:
            self.survey()
        self.link.hints.clear()
        if all(map(self.is_stuck, self.running.values())):
            return None
        return self.survey_at - time.monotonic()
