"""Waits. A short one stays in memory, and a long one ends the execution to be replayed later."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from ..store.checkpoints import Checkpoint
from ..store.waits import Group
from .io import Blocking
from .operation import Operation, guarding
from .run import Run, Waiting

SHORT = 1.0
# A body with several tasks is taken to be waiting once none has been in a step for this long.
QUIET = 0.5
POLL = 0.02


@dataclass
class Wait:
    # Seconds from now or a time, and None for no limit.
    until: float | datetime | None
    # Returns the result's text once it is there. It runs in the checkpoint's transaction.
    look: Callable[[], str | None] | None = None
    groups: list[Group] = field(default_factory=list)
    # What to say if the time comes first. Without it, that is the wait's result.
    timeout: str | None = None
    # Runs outside a transaction, before the first pause of each execution.
    prepare: Callable[[], object] | None = None


async def wait(io: Blocking, op: Operation, what: Wait) -> Checkpoint:
    if recorded := await op.begin(io):
        return recorded
    run, pauses, prepare = op.run, op.past.pauses, what.prepare
    run.stepped_at = time.monotonic()
    due = pauses[0].due if pauses else _due(run, what.until)
    waiting = Waiting(math.inf if due is None else due, what.groups)
    try:
        while True:
            over = waiting.until <= run.clock()[0] or (not pauses and what.until == 0)
            if what.look and (found := await _look(io, run, partial(op.own_write, what.look))):
                run.stepped_at = time.monotonic()
                return found
            if over:
                error = TimeoutError(what.timeout) if what.timeout else None
                return await op.save(io, op.outcome(error=error))
            if prepare:
                await io.sync(guarding(run)(prepare))
                prepare = None
            if not pauses:
                await op.save(io, op.pause(due))
            await _rest(io, op, waiting)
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


async def _look(io: Blocking, run: Run, look: Callable[[], Checkpoint | None]) -> Checkpoint | None:
    run.looking += 1
    try:
        return await io.sync(look)
    finally:
        run.looking -= 1


async def _rest(io: Blocking, op: Operation, waiting: Waiting) -> None:
    """Let a little time pass, or end the execution if nothing in it can go on for long."""
    run = op.run
    parked = run.tasks.parked
    parked[op.past.site] = waiting
    alone = not (io.is_async and run.tasks.live)
    while (alone or _is_quiet(run)) and (run.leaving or _left(run) > SHORT):
        # A look in progress may be taking the very message that the workflow would wait for.
        if alone or not run.looking:
            groups = [group for each in parked.values() for group in each.groups]
            run.halt(Waiting(min(each.until for each in parked.values()), groups))
        await io.sleep(POLL)
    waited = time.monotonic() - op.began
    left = waiting.until - run.clock()[0]
    interval = min(max(POLL, waited / 2), QUIET if io.is_async else POLL * 5)
    await io.sleep(interval if run.leaving else max(0, min(left, interval)))
    run.proceed()


def _is_quiet(run: Run) -> bool:
    return not run.stepping and time.monotonic() - run.stepped_at > QUIET


def _left(run: Run) -> float:
    return min(each.until for each in run.tasks.parked.values()) - run.clock()[0]
