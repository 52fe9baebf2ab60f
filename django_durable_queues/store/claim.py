"""The claim: one statement that takes a queue's next workflows for a worker.

    room     how many may start, under the queue's limits
    heads    the first enqueued row of each workflow name
    picked   the rows to take, locked by `claimable`
    claimed  those rows, now running

Each stage is a CTE, and a queue's statement holds only the stages that its limits need.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from django.db.models import BooleanField
from django.db.models.expressions import RawSQL

from ..limits import Limits
from ..models import WorkflowStatus
from . import db
from .db import NOW, QUEUE, REQUEST, WORKER, WORKFLOW, Row, Statement


@dataclass(slots=True)
class Ask:
    """What one worker asks of one queue."""

    queue: str
    limits: Limits
    version: int
    threads: int
    coroutines: int
    total: int
    # The heads that the last claim found, as JSON. Starting there skips the dead index entries.
    marks: str | None = None


class Claimed(NamedTuple):
    id: str
    claim: int
    name: str
    queue: str
    arguments: str
    attempt: int
    retries_used: int
    crashes: int
    cancelled: bool


class Answer(NamedTuple):
    claimed: list[Claimed]
    # The shared slots that were free before this claim.
    room: int
    marks: str | None
    # Whether another claim may find more, though this one came short.
    more: bool = False


def claimable(where: str) -> str:
    """The only definition of what a worker may take. `where` narrows it to a stage's choice."""
    queryset = (
        WorkflowStatus.objects.filter(RawSQL("state = 'enqueued'", (), BooleanField()))
        .filter(RawSQL(where, (), BooleanField()))
        .order_by("rank")
        .select_for_update(skip_locked=True, no_key=True)
        .values("id")
    )
    # Django compiles a locking query only inside a transaction.
    with db.atomic():
        return str(queryset.query.get_compiler(queryset.db).as_sql()[0])


LINE = f"{WORKFLOW} WHERE state = 'enqueued' AND queue = %(queue)s"

# No row, and so no claim, if the worker was reaped or the limits have changed.
ROOM = f"""
room AS MATERIALIZED (
    SELECT greatest({{free}}, 0)::int AS free, worker.workflows AS known
    FROM {QUEUE} queue, {WORKER} worker
    WHERE queue.name = %(queue)s AND queue.version = %(version)s AND worker.id = %(worker)s
)"""
UNSHARED = "%(total)s::int"
SHARED = f"""%(concurrency)s::int
    - (SELECT count(*) FROM {WORKFLOW} WHERE state = 'running' AND queue = %(queue)s)"""

HEADS = f"""
heads AS (
    (SELECT name, rank, id FROM {LINE} ORDER BY name, rank LIMIT 1)
    UNION ALL
    SELECT next.* FROM heads, LATERAL (
        SELECT name, rank, id FROM {LINE} AND name > heads.name ORDER BY name, rank LIMIT 1) next
)"""
HEADS_FROM_MARKS = f"""
heads AS MATERIALIZED (
    SELECT head.* FROM json_each_text(%(marks)s) mark, LATERAL (
        SELECT name, rank, id FROM {LINE} AND name = mark.key AND rank >= mark.value::bigint
        ORDER BY rank LIMIT 1) head
)"""

# The pool that a name runs in on this worker, and that pool's free slots. NULL if it is unknown.
POOL = "known -> name ->> 'pool'"
SPACE = f"""CASE {POOL}
    WHEN 'threads' THEN %(threads)s::int WHEN 'coroutines' THEN %(coroutines)s::int END"""
WANTED = "coalesce((SELECT least(free, %(total)s::int) FROM room), 0)"


def pick_any() -> str:
    """Find how many of each name stand first in line, then lock that many of each."""
    rows = claimable("queue = quota.queue AND name = quota.name AND rank >= quota.rank")
    return f"""
runnable AS MATERIALIZED (SELECT name, rank, {POOL} AS pool, {SPACE} AS space FROM heads, room),
quota AS (
    SELECT %(queue)s::text AS queue, name, min(rank) AS rank, count(*) AS size FROM (
        SELECT name, rank FROM (
            SELECT name, line.rank, space, row_number() OVER (PARTITION BY pool ORDER BY line.rank)
            FROM runnable, LATERAL (
                SELECT rank FROM {LINE} AND name = runnable.name AND rank >= runnable.rank
                ORDER BY rank LIMIT least(space, {WANTED})) line
            WHERE space > 0
        ) candidates WHERE row_number <= space ORDER BY rank LIMIT {WANTED}
    ) first GROUP BY name
),
picked AS MATERIALIZED (SELECT id, name FROM quota, LATERAL ({rows} LIMIT quota.size) locked),
missed AS (
    SELECT name FROM quota WHERE size > (SELECT count(*) FROM picked WHERE name = quota.name)
)"""


def pick_in_order() -> str:
    """Only the holder of the turn or else the head of the line, even if it cannot run here."""
    return f"""
turn AS MATERIALIZED (
    (SELECT id, name FROM {WORKFLOW} WHERE holds_turn AND queue = %(queue)s)
    UNION ALL (SELECT id, name FROM heads ORDER BY rank LIMIT 1)
    LIMIT 1
),
picked AS (
    SELECT locked.id FROM turn, room, LATERAL ({claimable("id = turn.id")}) locked
    WHERE {WANTED} > 0 AND {SPACE} > 0
)"""


# `= ANY(ARRAY(...))` runs the locking query once. `IN (...)` may run it again and take too many.
TAKE = f"""
claimed AS (
    UPDATE {WORKFLOW} w
    SET state = 'running', worker_id = %(worker)s, claim = claim + 1, started_at = {NOW},
        holds_turn = {{holds_turn}}
    WHERE id = ANY(ARRAY(SELECT id FROM picked))
    RETURNING *
)
SELECT free, {{marks}}, id::text, claim, name, queue, arguments, attempt, retries_used, crashes,
       (SELECT true FROM {REQUEST} WHERE workflow_id = claimed.id AND kind = 'cancel' LIMIT 1)
FROM room LEFT JOIN claimed ON true ORDER BY rank"""
# A name whose rows are locked by others is left out, so that the next claim goes on to the rest.
MARKS = """(SELECT coalesce(json_object_agg(name, rank), '{}')::text FROM heads
    WHERE name NOT IN (SELECT name FROM missed)), EXISTS (SELECT FROM missed)"""


@cache
def _sql(shared: bool, ordered: bool, marked: bool) -> str:
    stages = [
        ROOM.format(free=SHARED if shared else UNSHARED),
        HEADS_FROM_MARKS if marked else HEADS,
        pick_in_order() if ordered else pick_any(),
        # A mark could pass over a row that commits late, so an ordered queue gets none.
        TAKE.format(
            holds_turn="true" if ordered else "holds_turn",
            marks="NULL, false" if ordered else MARKS,
        ),
    ]
    return "WITH RECURSIVE" + ",".join(stages)


def claim(worker: str, ask: Ask) -> Statement:
    """Must follow `locks` in one transaction, because a count cannot see uncommitted claims."""
    limits = ask.limits
    params = {
        "worker": worker,
        "queue": ask.queue,
        "version": ask.version,
        "threads": ask.threads,
        "coroutines": ask.coroutines,
        "total": ask.total,
        "marks": ask.marks,
        "concurrency": limits.concurrency,
    }
    return Statement(_sql(limits.shared, limits.ordered, ask.marks is not None), params)


def read(rows: list[Row]) -> Answer | None:
    """The answer to a claim, or None if the worker must first catch up with a change."""
    if not rows:
        return None
    return Answer([Claimed._make(row[3:]) for row in rows if row[3]], *rows[0][:3])


# Whoever locks the worker's row for update knows that none of its transactions is in flight.
LOCK_WORKER = f"SELECT FROM {WORKER} WHERE id = %(worker)s FOR KEY SHARE"
LOCK_QUEUES = f"""
SELECT count(*) FROM (
    SELECT FROM {QUEUE}
    WHERE name = ANY(ARRAY(SELECT json_array_elements_text(%(queues)s))) AND EXISTS ({LOCK_WORKER})
    ORDER BY name FOR NO KEY UPDATE) locked"""


def locks(worker: str, asks: Sequence[Ask]) -> Statement:
    """The first statement of every transaction in which a worker writes."""
    shared = [ask.queue for ask in asks if ask.limits.shared]
    sql = LOCK_QUEUES if shared else LOCK_WORKER
    return Statement(sql, {"worker": worker, "queues": json.dumps(shared)})
