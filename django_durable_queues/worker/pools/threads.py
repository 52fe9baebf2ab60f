"""The pool that runs `def` bodies."""

import threading
from collections import deque
from collections.abc import Callable
from contextvars import Context

from ... import carriers
from ...signals import workflow_started
from .. import body_connections
from ..execution import Execution
from ..outcomes import conclude


class Threads:
    """Threads that run jobs.

    Only one is woken at a time, and it wakes the next if jobs are left when it takes its own. So
    short jobs run one after another, without a crowd of threads competing for the GIL.
    """

    def __init__(self) -> None:
        self.jobs: deque[Callable[[], object]] = deque()
        self.size = 0
        self.lock = threading.Lock()
        # The lock on which each idle thread waits.
        self.idle: list[threading.Lock] = []
        self.waking = False

    def grow(self, size: int) -> None:
        while self.size < size:
            self.size += 1
            threading.Thread(
                target=self._work, name=f"durable-queues-{self.size}", daemon=True
            ).start()

    def submit(self, *jobs: Callable[[], object]) -> None:
        self.jobs.extend(jobs)
        self._wake_one()

    def _wake_one(self) -> None:
        with self.lock:
            if self.jobs and self.idle and not self.waking:
                self.waking = True
                self.idle.pop().release()

    def _work(self) -> None:
        wakeup = threading.Lock()
        wakeup.acquire()
        while True:
            try:
                job = self.jobs.popleft()
            except IndexError:
                self._rest(wakeup)
            else:
                if self.jobs and not self.waking:
                    self._wake_one()
                job()
                del job

    def _rest(self, wakeup: threading.Lock) -> None:
        with self.lock:
            if self.jobs:
                return
            self.idle.append(wakeup)
        if not wakeup.acquire(timeout=body_connections.CLOSE_WHEN_IDLE):
            body_connections.close_all()
            wakeup.acquire()
        self.waking = False


def run(execution: Execution, done: Callable[[Execution], None]) -> None:
    try:
        body_connections.before_body()
        # A new context, so that no time zone, language or other state passes between bodies.
        Context().run(_body, execution)
    except BaseException as error:
        execution.error = error
    execution.tidy()
    conclude(execution)
    done(execution)


def _body(execution: Execution) -> None:
    call = execution.begin()
    if not execution.cancelled:
        if workflow_started.receivers:
            execution.announce()
        execution.enter()
        if execution.carries:
            call = carriers.restore(execution.claimed.context)(call)
        execution.returned(call())
