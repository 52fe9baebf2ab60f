"""The pool that runs `def` bodies."""

import threading
from collections.abc import Callable
from contextvars import Context
from queue import Empty, SimpleQueue

from ..signals import workflow_started
from . import body_connections
from .execution import Execution


class Threads:
    """Threads that run jobs. One more starts whenever the caller has more jobs than threads."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self.size = 0

    def grow(self, size: int) -> None:
        while self.size < size:
            self.size += 1
            threading.Thread(
                target=self._work, name=f"durable-queues-{self.size}", daemon=True
            ).start()

    def _work(self) -> None:
        while True:
            try:
                self.jobs.get(timeout=body_connections.CLOSE_WHEN_IDLE)()
            except Empty:
                body_connections.close_all()


def run(execution: Execution, done: Callable[[Execution], None]) -> None:
    try:
        body_connections.before_body()
        # A new context, so that no time zone, language or other state passes between bodies.
        Context().run(_body, execution)
    except BaseException as error:
        execution.raised(error)
    execution.tidy()
    execution.conclude()
    done(execution)


def _body(execution: Execution) -> None:
    call = execution.begin()
    if not execution.cancelled:
        if workflow_started.receivers:
            execution.announce()
        execution.enter()
        execution.returned(call())
