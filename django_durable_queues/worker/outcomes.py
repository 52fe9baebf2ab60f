"""Deciding what becomes of a workflow once its body has stopped."""

import math
import time

from ..durable.run import Interrupted, Waiting
from ..exceptions import ReplayDiverged, Retry
from ..store.error import Error
from ..store.finish import Outcome, again, crashed, failed
from .execution import Execution

# Before a body runs again that could not connect, or that is left to newer code.
PAUSE = 1.0


def conclude(execution: Execution) -> Outcome:
    """Give the execution its outcome. Also for a body that was told to stop and never did."""
    execution.seconds = time.monotonic() - execution.began
    try:
        outcome = _decide(execution)
    except BaseException as error:  # From the user's retry_on.
        execution.error = error
        outcome = failed(*execution.key, Error.of(error))
    if execution.claimed.crashes and execution.progressed:
        outcome.setdefault("crashes", 0)
    execution.outcome, execution.over = outcome, True
    return outcome


def crash(execution: Execution, cause: str, delay: float = 0) -> Outcome:
    crashes = 0 if execution.progressed else execution.claimed.crashes
    allowed = execution.workflow.max_recoveries
    return crashed(*execution.key, execution.attempt, crashes, allowed, cause, delay)


def _decide(execution: Execution) -> Outcome:
    (id, claim), halted = execution.key, execution.halted
    if execution.cancel_asked:
        execution.error = None
        return {"id": id, "claim": claim, "state": "cancelled"}
    if execution.cancelled:
        timeout = TimeoutError(f"Timed out after {execution.timeout:g} s.")
        timeout.__cause__, execution.error = execution.error, timeout
        return _retry_or_fail(execution, timeout)
    if halted is None and execution.error is None and execution.result is not None:
        return {"id": id, "claim": claim, "state": "succeeded", "result": execution.result}
    if isinstance(halted, Waiting):
        execution.error = None
        until = None if halted.until == math.inf else halted.until
        return {"id": id, "claim": claim, "state": "waiting", "until": until}
    if isinstance(halted, Interrupted):
        # A guard refused a write, so the workflow is cancelled or another worker has it.
        return again(id, claim, execution.attempt)
    execution.error = error = execution.error if halted is None else halted
    assert error is not None
    return _after_error(execution, error)


def _after_error(execution: Execution, error: BaseException) -> Outcome:
    key, attempt = execution.key, execution.attempt
    if isinstance(execution.halted, ReplayDiverged) and execution.superseded:
        return again(*key, attempt, PAUSE)
    if execution.outage == "refused":
        return again(*key, attempt + 1, PAUSE)
    if execution.outage == "lost":
        # It counts, or a body that always ends its own connection would never end.
        cause = "Its database connection was lost, or took no writes ({}: {})."
        return crash(execution, cause.format(*Error.of(error)), delay=execution.claimed.crashes)
    execution.escapes = tuple({*execution.escaped(error)})
    if isinstance(error, Retry):
        after = error.after
        delay = after if isinstance(after, float) else after.timestamp() - execution.clock()[0]
        return again(*key, attempt + 1, max(delay, 0))
    if execution.halted is not None:
        return failed(*key, Error.of(error))
    return _retry_or_fail(execution, error)


def _retry_or_fail(execution: Execution, error: BaseException) -> Outcome:
    used = execution.claimed.retries_used
    if (delay := execution.workflow.retries.delay(error, used)) is None:
        return failed(*execution.key, Error.of(error))
    outcome = again(*execution.key, execution.attempt + 1, delay)
    outcome.update({"error": Error.of(error), "retries_used": used + 1})
    return outcome
