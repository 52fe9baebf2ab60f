"""Calls that run once and are then replayed."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import values
from ..exceptions import Retry, UnstorableValue
from ..store import db
from ..store.checkpoints import Checkpoint
from . import tasks
from .io import BLOCKING, Blocking, drive
from .operation import Operation
from .run import Scope, Waiting, in_body, scope
from .waiting import pause

MAX_CONFLICTS = 10

logger = logging.getLogger("django_durable_queues")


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
    if policy.timeout:
        run.step_due = op.began + policy.timeout, lambda: _failed(op, policy, _late(op, policy))
    if policy.atomic:
        call = partial(_atomically, op, policy, call)
    if run.around_step:
        call = partial(_await_within if io.is_async else _within, run.around_step, op, call)
    token = op.enter()
    try:
        value, error = await io.call(call, policy.timeout)
    finally:
        scope.reset(token)
        if policy.timeout:
            run.step_due = None
    if error is None:
        if policy.atomic:
            return value  # type: ignore[no-any-return]
        try:
            outcome = _succeeded(op, policy, value)
        except Exception as refusal:
            error = refusal
        else:
            return await op.save(io, outcome)
    if isinstance(error, Retry) or await io.sync(partial(run.is_outage, error)):
        run.halt(error)
    if isinstance(error, TimeoutError) and _is_late(op, policy):
        error = _late(op, policy)
    return await op.save(io, _failed(op, policy, error))


def _within(around: Callable[[str], Any], op: Operation, call: Callable[[], Any]) -> Any:
    with around(op.past.site.name):
        return call()


async def _await_within(
    around: Callable[[str], Any], op: Operation, call: Callable[[], Any]
) -> Any:
    with around(op.past.site.name):
        return await call()


def _atomically(
    op: Operation, policy: Policy, call: Callable[[], Any], conflicts: int = 0
) -> Checkpoint | None:
    made: list[Checkpoint] = []
    committed: list[Checkpoint] = []

    def write() -> Checkpoint:
        db.after_commit(lambda: committed.extend(made))
        made.append(_succeeded(op, policy, call()))
        return made[0]

    try:
        return op.commit(write, users=True)
    except Exception as error:
        if committed:
            # The checkpoint says that the step succeeded, and that is what every replay will see.
            logger.exception("An on_commit() callback of %s raised.", op.past.site.name)
            return committed[0]
        if not db.is_conflict(error) or conflicts >= MAX_CONFLICTS:
            raise
    # At SERIALIZABLE even the checkpoints of unrelated steps can conflict, so it uses up no retry.
    time.sleep(random.uniform(0, 0.002 * 2**conflicts))
    return _atomically(op, policy, call, conflicts + 1)


def _succeeded(op: Operation, policy: Policy, value: object) -> Checkpoint:
    if policy.timeout and _is_late(op, policy):
        raise _late(op, policy)
    return op.outcome(values.encode(value, f"The result of {op.past.site.name}"))


def _failed(op: Operation, policy: Policy, error: Exception) -> Checkpoint:
    # Another try would repeat the step's effects, and its result would still be refused.
    final = isinstance(error, UnstorableValue)
    used = sum(each.due is not None for each in op.past.pauses)
    try:
        delay = None if final else policy.delay(error, used)
    except Exception as fault:  # From the user's retry_on. A replay must meet it too.
        fault.__context__ = error if fault is not error else None
        delay, error = None, fault
    return op.outcome(error=error) if delay is None else op.pause(op.run.clock()[1] + delay, error)


def _is_late(op: Operation, policy: Policy) -> bool:
    return time.monotonic() - op.began >= (policy.timeout or math.inf)


def _late(op: Operation, policy: Policy) -> TimeoutError:
    return TimeoutError(f"{op.past.site} took more than its timeout of {policy.timeout:g} s.")


def once[T](names: Sequence[str], fingerprint: Callable[[], str], action: Callable[[], T]) -> T:
    """Do one of this package's own writes. In a body, it commits with a checkpoint."""
    if (here := in_body()) is None:
        return action()
    op = Operation(here, names, fingerprint())
    op.run.stepping += 1
    try:
        checkpoint = drive(op.begin(BLOCKING)) or op.own_write(lambda: values.encode_own(action()))
    finally:
        op.run.stepped()
    assert checkpoint is not None
    return op.unpack(checkpoint)  # type: ignore[no-any-return]


async def on_thread[T](here: Scope, name: str, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Await a thread's call to `once`, which a cancel cannot stop.

    The call is always made, so that it has the same number in a replay. Only a cancel is recorded.
    """
    op = Operation(here, [f"@await {name}"])
    op.note_timeouts()
    # Not through the loop's task factory, which would make it a branch of the body.
    call = asyncio.Task(start(), eager_start=True)
    call.add_done_callback(lambda _: call.cancelled() or call.exception())
    try:
        if op.past.cut_off:
            await tasks.arrive(here, op.past)
        await asyncio.wait([call])
    except asyncio.CancelledError as error:
        op.cancelled(error, record=not here.run.history.replaying)
        raise
    return call.result()
