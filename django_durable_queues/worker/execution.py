"""One execution of a workflow's body, from its claim to its outcome."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from .. import arguments, carriers, conf, values
from ..api import registry
from ..api.handles import Handle
from ..durable.history import Site
from ..durable.run import Run, Saving, Scope, scope
from ..exceptions import ReplayDiverged
from ..signals import workflow_started
from ..store.claim.asks import Claimed
from ..store.finish import Outcome
from . import body_connections, log
from .slots import COROUTINES, THREADS


class TransactionLeftOpen(Exception):
    pass


class Host(Protocol):
    """What runs executions: a worker's loop, or a test."""

    def submit(self, saving: Saving) -> None: ...
    def clock(self) -> tuple[float, float]: ...


class Execution(Run):
    """A pool takes it through `begin`, the body, `returned` or an `error`, and `tidy`."""

    result: str | None = None
    error: BaseException | None = None
    outage: str | None = None
    # The monotonic time from which the body should have stopped.
    stop_at = math.inf
    cancel_asked = False
    # Whether its body runs in a further process, which stores the outcome itself.
    isolated = False
    seconds = 0.0
    outcome: Outcome
    escapes: tuple[Site, ...] = ()

    def __init__(self, host: Host, claimed: Claimed, workflow: registry.Runnable) -> None:
        self.host = host
        self.claimed = claimed
        self.workflow = workflow
        self.id, self.claim = self.key = claimed.id, claimed.claim
        self.name, self.queue, self.attempt = claimed.name, claimed.queue, claimed.attempt
        self.began = time.monotonic()
        self.carries = bool(claimed.context or conf.get().context)
        if self.carries:
            self.around_step = carriers.around_step
        self.timeout = claimed.timeout or workflow.timeout
        if self.timeout:
            self.stop_at = self.began + self.timeout
        if claimed.cancelled:
            self.cancel()
        self.pool = COROUTINES if workflow.is_async else THREADS

    @property
    def cancelled(self) -> bool:
        return self.stop_at != math.inf and time.monotonic() >= self.stop_at

    @property
    def is_resumed(self) -> bool:
        """Whether it may have checkpoints that this process needs."""
        return self.claim > 1 and not self.isolated

    @property
    def progressed(self) -> bool:
        return self.history.size > self.history.last

    def submit(self, saving: Saving) -> None:
        self.host.submit(saving)

    def clock(self) -> tuple[float, float]:
        return self.host.clock()

    def is_outage(self, error: BaseException) -> bool:
        outage = body_connections.outage(error)
        self.outage = self.outage or outage
        return bool(outage)

    def has(self, name: str) -> bool:
        return registry.has_checkpoint_name(name)

    def cancel(self) -> None:
        self.cancel_asked = True
        if not self.cancelled:
            self.stop_at = time.monotonic()
            if self.interrupt:
                self.interrupt()

    @property
    def overdue_since(self) -> float:
        if self.isolated:
            return math.inf  # Its own process can be killed at no cost to others.
        step_due = self.step_due
        return min(self.stop_at, step_due[0]) if step_due else self.stop_at

    def begin(self) -> Callable[[], Any]:
        """Decode the arguments, and return the body's call."""
        args, kwargs = arguments.decode(self.claimed.arguments)
        log.debug("Started %s %s (attempt %s).", self.name, self.id, self.attempt)
        return partial(self.workflow.function, *args, **kwargs)

    def announce(self) -> None:
        workflow_started.send_robust(self.workflow, **self.signal_arguments())

    def enter(self) -> None:
        """From here on, the calls that are made in this context are the body's."""
        scope.set(Scope(self))

    def signal_arguments(self) -> dict[str, Any]:
        return {"handle": Handle(self.id), "queue": self.queue, "attempt": self.attempt}

    def returned(self, value: object) -> None:
        if self.checkpoints and self.halted is None and (site := self.history.missed_wait()):
            self.halted = ReplayDiverged(
                f"The body returned without coming back to {site}, where it was waiting. "
                "Keep the body deterministic, and guard changed code with patched()."
            )
        self.result = values.encode(value, "result")

    def tidy(self) -> None:
        """Runs on the thread whose connections the body used."""
        if self.error is not None:
            self.is_outage(self.error)
        if (alias := body_connections.after_body()) and self.error is None:
            self.error = TransactionLeftOpen(
                f"The body left a transaction open on the database {alias!r}. It was rolled back."
            )
