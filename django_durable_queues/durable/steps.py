"""Calls that run once and are then replayed."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from .. import values
from ..exceptions import Retry, UnstorableValue
from ..store.checkpoints import Checkpoint
from .io import BLOCKING, Blocking, drive
from .operation import Operation
from .run import Waiting, in_body, scope
from .waiting import pause

T = TypeVar("T")


@dataclass(frozen=True)
class Policy:
    # Given an error and the retries used so far: seconds until the next try, or None.
    delay: Callable[[BaseException, int], float | None] = lambda error, used: None
    timeout: float | None = None
    atomic: bool = False


async def perform(
    io: Blocking, op: Operation, call: Callable[[], Any], policy: Policy
) -> Checkpoint:
    """Try the call until it has an outcome, and record that."""
    checkpoint = await op.begin(io)
    run, pauses = op.run, op.past.pauses
    while not checkpoint or checkpoint.part:
        if run.leaving or pauses:
            await pause(io, op, Waiting((pauses[-1].due or 0) if pauses else 0, []))
        run.stepping += 1
        try:
            checkpoint = await _try(io, op, call, policy)
        finally:
            run.stepped()
    return checkpoint


async def _try(io: Blocking, op: Operation, call: Callable[[], Any], policy: Policy) -> Checkpoint:
    run = op.run
    op.began = time.monotonic()
    due = op.began + (policy.timeout or math.inf)

    def late() -> TimeoutError:
        return TimeoutError(f"{op.past.site} took more than its timeout of {policy.timeout:g} s.")

    def encode(value: object) -> str:
        if time.monotonic() >= due:
            raise late()
        return values.encode(value, f"The result of {op.past.site.name}")

    def failed(error: Exception) -> Checkpoint:
        # Another try would repeat the step's effects, and its result would still be refused.
        final = isinstance(error, UnstorableValue)
        delay = None if final else policy.delay(error, len(op.past.pauses))
        return op.outcome(error=error) if delay is None else op.pause(run.clock()[1] + delay, error)

    if policy.timeout:
        run.step_due = due, lambda: failed(late())
    token = op.enter()
    try:
        attempt = partial(op.commit, lambda: op.outcome(encode(call()))) if policy.atomic else call
        value, error = await io.call(attempt, policy.timeout)
    finally:
        scope.reset(token)
        if policy.timeout:
            run.step_due = None
    if error is None:
        if policy.atomic:
            return value  # type: ignore[no-any-return]
        result, error = await BLOCKING.call(partial(encode, value), None)
        if error is None:
            return await op.save(io, op.outcome(result))
    if isinstance(error, Retry) or await io.sync(partial(run.is_outage, error)):
        run.halt(error)
    if isinstance(error, TimeoutError) and time.monotonic() >= due:
        error = late()
    return await op.save(io, failed(error))


def once(names: Sequence[str], fingerprint: Callable[[], str], action: Callable[[], T]) -> T:
    """Do one of this package's own writes. In a body, it commits with a checkpoint."""
    if (here := in_body()) is None:
        return action()
    op = Operation(here, names, fingerprint())
    checkpoint = drive(op.begin(BLOCKING)) or op.own_write(lambda: values.encode_own(action()))
    assert checkpoint is not None
    return op.unpack(checkpoint)  # type: ignore[no-any-return]
