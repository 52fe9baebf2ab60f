"""Waits. A short one stays in memory, and a long one ends the execution to be replayed later."""

import math
import time
from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime

from ..store.checkpoints import Checkpoint
from ..store.waits import Group
from . import timeouts
from .io import Blocking
from .operation import Operation, guarding
from .run import Run, Waiting
from .tasks import POLL

# Past this many tasks that wait for other workflows, a body is not woken for each of them.
MANY = 20

# Returns the result's text once it is there. It runs in the checkpoint's transaction.
type Look = Callable[[], str | None]
# Given what a look returned, gives back what that took.
type PutBack = Callable[[str], object]


@dataclass
class Wait:
    # Seconds from now or a time, and None for no limit.
    until: float | datetime | None
    look: Look | None = None
    groups: list[Group] = field(default_factory=list)
    # What to say if the time comes first. Without it, that is the wait's result.
    timeout: str | None = None
    # Runs outside a transaction, before the first pause of each execution.
    prepare: Callable[[], object] | None = None
    put_back: PutBack | None = None


async def wait(io: Blocking, op: Operation, what: Wait) -> Checkpoint:
    if recorded := await op.begin(io):
        return recorded
    run, pauses, prepare = op.run, op.past.pauses, what.prepare
    run.stepped_at = time.monotonic()
    due = pauses[0].due if pauses and not pauses[0].error else _due(run, what.until)
    until = math.inf if due is None else due
    # A second pause holds the time of an asyncio timeout around the wait, which a replay restarts.
    limit = pauses[1].due or 0 if pauses[1:] else math.inf
    timers = timeouts.around(op.here) if io.is_async else []
    try:
        while True:
            if limit <= run.clock()[0]:
                limit = math.inf
                await timeouts.expire(timers, POLL)
            over = until <= run.clock()[0] or (not pauses and what.until == 0)
            if what.look and (
                found := await _looking(run, _take(io, op, what.look, what.put_back))
            ):
                run.stepped_at = time.monotonic()
                return found
            if over:
                error = TimeoutError(what.timeout) if what.timeout else None
                return await op.save(io, op.outcome(error=error))
            if prepare:
                await _looking(run, io.sync(guarding(run)(prepare)))
                prepare = None
            if not pauses:
                await op.save(io, op.pause(due))
                if (ends := timeouts.due(op.here, timers)) < until:
                    await op.save(io, op.pause(limit := ends))
            await _rest(io, op, Waiting(min(until, limit), what.groups))
    except CancelledError as error:
        # If a timeout expired before its time was recorded, a replay would go on waiting here.
        expired = bool(timers) and len(timeouts.around(op.here)) < len(timers)
        op.cancelled(error, record=expired and len(pauses) < 2)
        raise
    finally:
        run.tasks.parked.pop(op.past.site, None)


async def pause(io: Blocking, op: Operation, waiting: Waiting) -> None:
    """Wait for a time that is already recorded. A run that is leaving goes on elsewhere."""
    try:
        while op.run.leaving or op.run.clock()[0] < waiting.until:
            await _rest(io, op, waiting)
    finally:
        op.run.tasks.parked.pop(op.past.site, None)


def _due(run: Run, until: float | datetime | None) -> float | None:
    if isinstance(until, datetime):
        return until.timestamp()
    return None if until is None else run.clock()[1] + until


async def _take(
    io: Blocking, op: Operation, look: Look, put_back: PutBack | None
) -> Checkpoint | None:
    """A cancel cannot stop the look's thread, so what the body will never get is taken back."""
    taken: list[Checkpoint | None] = []

    def take_back() -> None:
        if taken and (checkpoint := taken.pop()):
            op.retract(checkpoint, put_back)

    # One at a time, or a later look could pass a message that is about to be put back.
    async with op.run.tasks.taking if io.is_async else nullcontext():
        try:
            await io.sync(lambda: taken.append(op.own_write(look)))
        except CancelledError:
            # The body has one thread, so this follows the look. A second cancel must not skip it.
            while True:
                with suppress(CancelledError):
                    await io.sync(take_back)
                    break
            raise
    return taken[0]


async def _looking[T](run: Run, look: Awaitable[T]) -> T:
    run.looking += 1
    try:
        return await look
    finally:
        run.looking -= 1


async def _rest(io: Blocking, op: Operation, waiting: Waiting) -> None:
    """Let a little time pass, or end the execution if nothing in it can go on for long."""
    run = op.run
    parked = run.tasks.parked
    parked[op.past.site] = waiting
    alone = not (io.is_async and run.tasks.live)
    while (alone or _is_quiet(run)) and (run.leaving or _left(run) > run.short):
        # A look in progress may be taking the very message that the workflow would wait for.
        if alone or not run.looking:
            until, groups = _together(run)
            timeout = timeouts.due(op.here, timeouts.around(op.here) if io.is_async else [])
            if timeout + run.quiet < until and not run.leaving:
                break  # It is not recorded, so only this execution can keep it.
            run.halt(Waiting(min(until, timeout), groups))
        await io.sleep(POLL)
    waited = time.monotonic() - op.began
    left = waiting.until - run.clock()[0]
    interval = min(max(POLL, waited / 2), run.quiet if io.is_async else POLL * 5)
    await io.sleep(interval if run.leaving else max(0, min(left, interval)))
    run.proceed()


def _together(run: Run) -> Waiting:
    """What ends the first of the body's waits."""
    parked = run.tasks.parked.values()
    until = min(each.until for each in parked)
    groups = [group for each in parked for group in each.groups]
    single = (each.groups[0] for each in parked if len(each.groups) == 1)
    ends = {condition for group in single for condition in group if condition.kind == "end"}
    if len(parked) > MANY < len(ends) and 0 < run.history.last < run.history.size:
        # They are ending one after another, and a replay for each would take quadratic time. So
        # it rests until the last has ended, or for twice as long as this execution has taken.
        groups = [[*ends], *(group for group in groups if not ends.issuperset(group))]
        until = min(until, run.clock()[1] + 2 * (time.monotonic() - run.tasks.since))
    return Waiting(until, groups)


def _is_quiet(run: Run) -> bool:
    busy = run.stepping or run.tasks.replies
    return not busy and time.monotonic() - run.stepped_at > run.quiet


def _left(run: Run) -> float:
    return min(each.until for each in run.tasks.parked.values()) - run.clock()[0]
