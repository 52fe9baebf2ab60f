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
from ..durable.run import Interrupted, Run, Saving, Scope, Waiting, scope
from ..exceptions import ReplayDiverged, Retry
from ..signals import workflow_started
from ..store.claim import Claimed
from ..store.finish import Error, Outcome, again, crashed, failed
from . import body_connections, log
from .slots import COROUTINES, THREADS

# Before a body runs again that could not connect, or that is left to newer code.
PAUSE = 1.0


class TransactionLeftOpen(Exception):
    pass


class Host(Protocol):
    def submit(self, saving: Saving) -> None: ...
    def clock(self) -> tuple[float, float]: ...


class Execution(Run):
    """A pool takes it through `begin`, the body, `returned` or `raised`, `tidy` and `conclude`."""

    result: str | None = None
    error: BaseException | None = None
    outage: str | None = None
    # The monotonic time from which the body should have stopped.
    stop_at = math.inf
    cancel_asked = False
    seconds = 0.0
    outcome: Outcome
    escapes: tuple[Site, ...] = ()

    def __init__(
        self, host: Host, claimed: Claimed, workflow: registry.Runnable, alone: bool = False
    ) -> None:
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
        # Any workflow may be near one crash. Past that it gets a process to itself, and does so
        # before a crash can fail it.
        self.suspect = not alone and claimed.crashes >= min(2, workflow.max_recoveries or 1)
        self.pool = COROUTINES if workflow.is_async else THREADS

    @property
    def cancelled(self) -> bool:
        return self.stop_at != math.inf and time.monotonic() >= self.stop_at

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
        if self.suspect:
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

    def raised(self, error: BaseException) -> None:
        self.error = error

    def tidy(self) -> None:
        """Runs on the thread whose connections the body used."""
        if self.error is not None:
            self.is_outage(self.error)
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
        if self.claimed.crashes and self._made_progress:
            self.outcome.setdefault("crashes", 0)
        self.over = True

    def abandon(self) -> Outcome:
        """The outcome of a body that was told to stop and never did."""
        self.conclude()
        return self.outcome

    @property
    def _made_progress(self) -> bool:
        return self.history.size > self.history.last

    def crash(self, cause: str, delay: float = 0) -> Outcome:
        crashes = 0 if self._made_progress else self.claimed.crashes
        return crashed(*self.key, self.attempt, crashes, self.workflow.max_recoveries, cause, delay)

    def _decide(self) -> Outcome:
        id, claim = self.key
        halted = self.halted
        if self.cancel_asked:
            self.error = None
            return {"id": id, "claim": claim, "state": "cancelled"}
        if self.cancelled:
            where, self.error = self.error, TimeoutError(f"Timed out after {self.timeout:g} s.")
            self.error.__cause__ = where
            return self._after(self.error, may_retry=True)
        if isinstance(halted, Waiting):
            self.error = None
            until = None if halted.until == math.inf else halted.until
            return {"id": id, "claim": claim, "state": "waiting", "until": until}
        if isinstance(halted, Interrupted):
            # A guard refused a write, so the workflow is cancelled or another worker has it.
            return again(id, claim, self.attempt)
        if halted is not None:
            self.error = halted
        if isinstance(halted, ReplayDiverged) and self.superseded:
            return again(id, claim, self.attempt, PAUSE)
        if self.error is None and self.result is not None:
            return {"id": id, "claim": claim, "state": "succeeded", "result": self.result}
        assert self.error is not None
        if self.outage == "refused":
            return again(id, claim, self.attempt + 1, PAUSE)
        if self.outage == "lost":
            # It counts, or a body that always ends its own connection would never end.
            cause = "Its database connection was lost, or took no writes ({}: {})."
            return self.crash(cause.format(*Error.of(self.error)), delay=self.claimed.crashes)
        self.escapes = tuple(self.escaped(self.error))
        if isinstance(self.error, Retry):
            after = self.error.after
            delay = after if isinstance(after, float) else after.timestamp() - self.clock()[0]
            return again(id, claim, self.attempt + 1, max(delay, 0))
        return self._after(self.error, may_retry=halted is None)

    def _after(self, error: BaseException, may_retry: bool) -> Outcome:
        used = self.claimed.retries_used
        delay = self.workflow.retries.delay(error, used) if may_retry else None
        if delay is None:
            return failed(*self.key, Error.of(error))
        outcome = again(*self.key, self.attempt + 1, delay)
        outcome.update({"error": Error.of(error), "retries_used": used + 1})
        return outcome
