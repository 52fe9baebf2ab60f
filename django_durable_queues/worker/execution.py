"""One attempt at a workflow, from its claim to its outcome."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import arguments, values
from ..api import Handle, Workflow
from ..api.context import Current, executing
from ..signals import workflow_started
from ..store.claim import Claimed
from ..store.finish import Error, Outcome, again, crashed, failed
from . import body_connections, log
from .slots import COROUTINES, THREADS

# How long to wait before running a body again that could not connect.
REFUSED_DELAY = 1.0


class TransactionLeftOpen(Exception):
    pass


class Execution(Current):
    """A pool takes it through `begin`, the body, `returned` or `raised`, `tidy` and `conclude`."""

    result: str | None = None
    error: BaseException | None = None
    outage: str | None = None
    outcome: Outcome
    seconds = 0.0
    # Set by a pool that can interrupt the body. Any thread may call it.
    interrupt: Callable[[], object] | None = None
    cancelled_at = 0.0

    def __init__(self, claimed: Claimed, workflow: Workflow[..., Any], alone: bool = False) -> None:
        self.claimed = claimed
        self.workflow = workflow
        self.id = claimed.id
        self.attempt = claimed.attempt
        self.cancelled = bool(claimed.cancelled)
        self.key = (claimed.id, claimed.claim)
        self.began = time.monotonic()
        # Any workflow may be near one crash. Past that it gets a process to itself, and does so
        # before a crash can fail it.
        self.suspect = not alone and claimed.crashes >= min(2, workflow.max_recoveries or 1)
        self.pool = COROUTINES if workflow.is_async and not self.suspect else THREADS

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled_at = time.monotonic()
            self.cancelled = True
            if self.interrupt:
                self.interrupt()

    def begin(self) -> Callable[[], Any]:
        """Enter the execution in the current context, and return the body's call."""
        executing.set(self)
        args, kwargs = arguments.decode(self.claimed.arguments)
        log.debug("Started %s %s (attempt %s).", self.claimed.name, self.id, self.attempt)
        return partial(self.workflow.function, *args, **kwargs)

    def announce(self) -> None:
        workflow_started.send_robust(self.workflow, **self.signal_arguments())

    def signal_arguments(self) -> dict[str, Any]:
        return {"handle": Handle(self.id), "queue": self.claimed.queue, "attempt": self.attempt}

    def returned(self, value: object) -> None:
        self.result = values.encode(value, "result")

    def raised(self, error: BaseException) -> None:
        self.error = error

    def tidy(self) -> None:
        """Runs on the thread whose connections the body used."""
        self.outage = None if self.error is None else body_connections.outage(self.error)
        if (alias := body_connections.after_body()) and self.error is None:
            self.error = TransactionLeftOpen(
                f"The body left a transaction open on the database {alias!r}. It was rolled back."
            )

    def conclude(self) -> None:
        self.seconds = time.monotonic() - self.began
        try:
            self.outcome = self._decide()
        except BaseException as error:  # From the user's retry_on.
            self.error = error
            self.outcome = failed(*self.key, Error.of(error))

    def crash(self, cause: str, delay: float = 0) -> Outcome:
        allowed = self.workflow.max_recoveries
        return crashed(*self.key, self.attempt, self.claimed.crashes, allowed, cause, delay)

    def _decide(self) -> Outcome:
        id, claim = self.key
        if self.cancelled:
            return {"id": id, "claim": claim, "state": "cancelled"}
        if self.error is None and self.result is not None:
            return {"id": id, "claim": claim, "state": "succeeded", "result": self.result}
        assert self.error is not None
        if self.outage == "refused":
            return again(id, claim, self.attempt + 1, REFUSED_DELAY)
        if self.outage == "lost":
            # It counts, or a body that always ends its own connection would never end.
            return self.crash("Its database connection was lost.", delay=self.claimed.crashes)
        used = self.claimed.retries_used
        delay = self.workflow.retries.delay(self.error, used)
        if delay is None:
            return failed(id, claim, Error.of(self.error))
        outcome = again(id, claim, self.attempt + 1, delay)
        outcome.update({"error": Error.of(self.error), "retries_used": used + 1})
        return outcome
