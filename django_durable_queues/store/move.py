"""Carrying one queue's work over to another, as after a rename.

Positions come from one sequence, so a workflow keeps its place just by changing its queue. A
running one goes on where it is, and counts against the new queue's limits until it stops.
"""

import json
import re
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from itertools import takewhile

from django.db.models import Exists, F

from ..limits import Limits
from ..models import Queue, Worker, WorkflowStatus
from . import bulk, clock, db, queues, tickets
from .sql import SCHEDULE, TICKET, WORKFLOW
from .wake import SURVEY, wake

RECHECK = 0.05
# How long, beyond the timeout, the queues stay paused if this process dies.
HOLD = 60

MOVE = f"""
WITH moved AS (
    UPDATE {WORKFLOW} SET queue = %(new)s,
        partition_key = coalesce(partition_key, CASE WHEN %(partitioned)s THEN '' END),
        holds_turn = holds_turn AND %(ordered)s AND (state <> 'failed' OR %(halts)s)
    WHERE id = ANY(%(ids)s::uuid[]) RETURNING queue, partition_key, rank
),
keyed AS (SELECT * FROM moved WHERE %(partitioned)s)
{tickets.issue("keyed")}
"""

# Two started workflows that would be in one line, which has one turn.
CLASH = f"""
SELECT old.id::text, old.state, new.id::text, new.state FROM {WORKFLOW} old JOIN {WORKFLOW} new
    ON CASE WHEN %(partitioned)s THEN coalesce(old.partition_key, '') ELSE '' END
     = CASE WHEN %(partitioned)s THEN coalesce(new.partition_key, '') ELSE '' END
WHERE old.holds_turn AND old.queue = %(old)s AND new.holds_turn AND new.queue = %(new)s
  AND (old.state <> 'failed' OR %(halts)s)
ORDER BY 'running' IN (old.state, new.state) LIMIT 1
"""

# jsonb prints each pair in one way and escapes a quote inside a string, so only a queue matches.
PAIR = """'"queue": ' || to_jsonb(%({})s::text)::text"""
RENAMED = f"replace({{}}::text, {PAIR.format('old')}, {PAIR.format('new')})::jsonb"
RENAME_HOOKS = f"""
UPDATE {WORKFLOW} SET hooks = {RENAMED.format("hooks")} WHERE id = ANY(%(ids)s::uuid[])"""
RENAME_SCHEDULES = f"""
UPDATE {SCHEDULE} SET options = {RENAMED.format("options")}
WHERE NOT declared AND options <> {RENAMED.format("options")}"""

DROP_TICKETS = f"""
DELETE FROM {TICKET} WHERE queue = %(old)s
    AND NOT EXISTS (SELECT FROM {WORKFLOW} WHERE state = 'enqueued' AND queue = %(old)s)"""


class MoveBlocked(Exception):
    pass


def unfinished() -> bulk.Workflows:
    """With the failed ones, which a retry would put back in their queue."""
    return WorkflowStatus.objects.filter(
        state__in=["enqueued", "delayed", "running", "waiting", "failed"]
    )


def move(
    old: str, new: str, declared: Mapping[str, Limits], timeout: float
) -> Generator[bulk.Progress]:
    """`new` must be among the `declared`. `timeout` bounds each wait for somebody else."""
    limits = declared[new]
    params: dict[str, object] = {
        "old": old,
        "new": new,
        "partitioned": limits.partitioned,
        "ordered": limits.ordered,
        "halts": limits.halt_on_failure,
    }

    def updating(sql: str) -> Callable[[bulk.Workflows], int]:
        return lambda batch: _update(batch, sql, params, timeout)

    with ExitStack() as stack:
        # While a line is split between two queues, each would start its own front.
        holds = [
            stack.enter_context(_paused(name, declared.get(name, Limits()), timeout + HOLD))
            for name in ([old, new] if limits.ordered else [])
        ]
        if holds:
            _await_turns(params, timeout)
        for progress in bulk.in_batches(unfinished().filter(queue=old), updating(MOVE)):
            for renew in holds:
                renew()
            wake([new])
            yield progress
    db.execute(DROP_TICKETS, params)
    if old not in declared:
        db.execute(RENAME_SCHEDULES, params)
        hooked = unfinished().filter(
            hooks__regex=re.escape(f'"queue": {json.dumps(old, ensure_ascii=False)}')
        )
        bulk.complete(bulk.in_batches(hooked, updating(RENAME_HOOKS)))
        _forget(old)


def _forget(name: str) -> None:
    """Delete a queue's row, with its pause and overrides, unless a worker or workflow needs it."""
    served = Exists(Worker.objects.filter(queues__has_key=name))
    if not unfinished().filter(queue=name).exists():
        Queue.objects.filter(~served, name=name, workers=0).delete()
        wake([SURVEY])


def _update(batch: bulk.Workflows, sql: str, params: dict[str, object], timeout: float) -> int:
    """Never past a locked row, so that a move that stops has taken the front of the line."""
    count, deadline = 0, time.monotonic() + timeout
    rows = batch.values_list("id", flat=True)
    while True:
        with db.atomic():
            # Waiting for one row while holding others could deadlock with a worker.
            ours = {*rows.select_for_update(skip_locked=True, no_key=True)}
            wanted = list(rows.all())
            ids = list(takewhile(ours.__contains__, wanted))
            db.execute(sql, {**params, "ids": ids})
        count += len(ids)
        if ids == wanted:
            return count
        if time.monotonic() > deadline:
            raise MoveBlocked(
                f"An open transaction has locked workflow {wanted[len(ids)]}. "
                "Move again once it has ended."
            )
        time.sleep(RECHECK)


def _await_turns(params: dict[str, object], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while clash := db.execute(CLASH, params):
        ((one, state, other, other_state),) = clash
        if "running" not in (state, other_state) or time.monotonic() > deadline:
            raise MoveBlocked(
                f"Nothing was moved. Workflow {one} ({state}) has the turn on {params['old']!r} "
                f"and {other} ({other_state}) has it on {params['new']!r}, and a line has only "
                "one. Move again once either has ended or been cancelled."
            )
        time.sleep(RECHECK)


@contextmanager
def _paused(name: str, declared: Limits, seconds: float) -> Iterator[Callable[[], None]]:
    """Pause a queue for a time that the caller renews. An operator's own pause is left as it is."""
    row = Queue.objects.filter(name=name)
    before = row.values_list("paused_until", flat=True).first()
    ours: list[datetime] = []

    def renew() -> None:
        ours[:] = [clock.aware(clock.now()) + timedelta(seconds=seconds)]
        queues.pause(name, declared, ours[0])

    renew()
    try:
        yield renew
    finally:
        row.filter(paused_until__in=ours).update(paused_until=before, version=F("version") + 1)
        wake([SURVEY])
