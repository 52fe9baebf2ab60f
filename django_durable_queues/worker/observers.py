"""Telling of stored outcomes, on a thread of its own so that no observer holds up the loop."""

import logging
from contextlib import suppress
from functools import partial
from threading import Semaphore

from ..exceptions import Retry
from ..signals import workflow_finished
from . import body_connections, log
from .execution import Execution
from .pools.threads import Threads

# Batches that may wait for slow observers before the loop has to.
BACKLOG = 1000


class Observers:
    def __init__(self) -> None:
        self.thread = Threads()
        self.thread.grow(1)
        self.room = Semaphore(BACKLOG)

    def finished(self, executions: list[Execution], states: dict[str, str]) -> None:
        """`states` has the state that each outcome led to, unless the outcome was refused."""
        if not (workflow_finished.receivers or log.logger.isEnabledFor(logging.INFO)):
            executions = [e for e in executions if states.get(e.id) not in ("succeeded", "waiting")]
        if executions:
            self.room.acquire()
            self.thread.submit(partial(self._tell, executions, states))

    def flush(self) -> None:
        for _ in range(BACKLOG):
            self.room.acquire()

    def _tell(self, executions: list[Execution], states: dict[str, str]) -> None:
        body_connections.before_body()
        for execution in executions:
            tell(execution, states.get(execution.id))
        body_connections.after_body()
        self.room.release()


def tell(execution: Execution, state: str | None) -> None:
    # An isolated workflow's own process has told of its outcome, unless that process died.
    if state or not execution.isolated:
        about = {"workflow": execution.name, "workflow_id": execution.id, "queue": execution.queue}
        trace = error.traceback if (error := execution.outcome.get("error")) else ""
        with log.about(**about, attempt=execution.attempt, state=state, stored_traceback=trace):
            _log(execution, state)
    if state and workflow_finished.receivers:
        with suppress(BaseException):
            workflow_finished.send_robust(
                execution.workflow,
                state=state,
                error=execution.error,
                **execution.signal_arguments(),
            )


def _log(execution: Execution, state: str | None) -> None:
    outcome = execution.outcome
    subject = (execution.name, execution.id)
    problem = ": ".join(outcome["error"][:2]) if "error" in outcome else execution.error
    match state:
        case "succeeded":
            log.info("Succeeded %s %s in %s s.", *subject, f"{execution.seconds:.3f}")
        case "waiting":
            log.info("Waiting %s %s.", *subject)
        case "cancelled":
            log.info("Cancelled %s %s.", *subject)
        case "failed":
            message = "Failed %s %s on attempt %s: %s"
            log.error(message, *subject, execution.attempt, problem, error=execution.error)
        case None:
            message = "Discarded the outcome of %s %s, because this worker has lost its claim."
            log.warning(message, *subject)
        case _ if isinstance(execution.error, Retry):
            log.info(
                "Will run %s %s again in %s s, as it asked.", *subject, f"{outcome['delay']:.3g}"
            )
        case _:
            message = "Will run %s %s again in %s s, after attempt %s: %s"
            delay = f"{outcome.get('delay', 0):.3g}"
            log.warning(message, *subject, delay, execution.attempt, problem, error=execution.error)
