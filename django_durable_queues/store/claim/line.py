"""The stages that pick workflows from a queue's line."""

from typing import NamedTuple

from ..sql import WORKFLOW
from .claimable import claimable


class Pick(NamedTuple):
    """CTEs that end in `picked`, those that follow `claimed`, and what the answer says of them."""

    before: str
    after: str = ""
    marks: str = "NULL"
    more: str = "false"
    again_at: str = "NULL"


def one_of(row: str) -> str:
    """Lock this row. Naming its whole index entry makes every plan a single probe."""
    return claimable(f"queue = {row}.queue AND name = {row}.name AND rank = {row}.rank")


LINE = f"{WORKFLOW} WHERE state = 'enqueued' AND queue = %(queue)s"

HEADS = f"""
heads AS (
    (SELECT queue, name, rank FROM {LINE} ORDER BY name, rank LIMIT 1)
    UNION ALL
    SELECT next.* FROM heads, LATERAL (
        SELECT queue, name, rank FROM {LINE} AND name > heads.name ORDER BY name, rank LIMIT 1) next
)"""
HEADS_FROM_MARKS = f"""
heads AS MATERIALIZED (
    SELECT head.* FROM json_each_text(%(marks)s) mark, LATERAL (
        SELECT queue, name, rank FROM {LINE} AND name = mark.key AND rank >= mark.value::bigint
        ORDER BY rank LIMIT 1) head
)"""
MARKS = "(SELECT coalesce(json_object_agg(name, rank), '{}') FROM heads)"

# The pool that a name runs in on this worker, and that pool's free slots. NULL if it is unknown.
POOL = "known -> name ->> 'pool'"
SPACE = f"""CASE {POOL}
    WHEN 'threads' THEN %(threads)s::int WHEN 'coroutines' THEN %(coroutines)s::int END"""
WANTED = "coalesce((SELECT least(free, %(total)s::int) FROM room), 0)"


def pick_any() -> Pick:
    """Find how many of each name stand first in line, then lock that many of each."""
    rows = claimable("queue = quota.queue AND name = quota.name AND rank >= quota.rank")
    stages = f"""
runnable AS MATERIALIZED (SELECT heads.*, {POOL} AS pool, {SPACE} AS space FROM heads, room),
quota AS (
    SELECT queue, name, min(rank) AS rank, count(*) AS size FROM (
        SELECT * FROM (
            SELECT queue, name, line.rank, space,
                row_number() OVER (PARTITION BY pool ORDER BY line.rank)
            FROM runnable, LATERAL (
                SELECT rank FROM {LINE} AND name = runnable.name AND rank >= runnable.rank
                ORDER BY rank LIMIT least(space, {WANTED})) line
            WHERE space > 0
        ) candidates WHERE row_number <= space ORDER BY rank LIMIT {WANTED}
    ) first GROUP BY queue, name
),
picked AS MATERIALIZED (SELECT id, name FROM quota, LATERAL ({rows} LIMIT quota.size) locked),
missed AS (
    SELECT name FROM quota WHERE size > (SELECT count(*) FROM picked WHERE name = quota.name)
)"""
    # A name whose rows others have locked is left out, so that the next claim goes on to the rest.
    marks = MARKS.replace("heads", "heads WHERE name NOT IN (SELECT name FROM missed)")
    return Pick(stages, marks=marks, more="EXISTS (SELECT FROM missed)")


def pick_one_name() -> Pick:
    """As `pick_any` if the marks have one name, as on most busy queues, with a single scan."""
    name, rank = "%(name)s::text", "%(rank)s::bigint"
    rows = claimable(f"queue = %(queue)s AND name = {name} AND rank >= {rank}")
    size = f"SELECT least({WANTED}, coalesce({SPACE}, 0)) FROM (SELECT {name} AS name) _, room"
    return Pick(
        f"picked AS ({rows} LIMIT coalesce(({size}), 0))",
        marks=f"(SELECT json_build_object({name}, coalesce(max(rank), {rank})) FROM claimed)",
    )


def pick_in_order() -> Pick:
    """Only the holder of the turn or else the head of the line, even if it cannot run here.

    It leaves no marks, since a mark could pass over a row that commits late.
    """
    return Pick(f"""
turn AS MATERIALIZED (
    (SELECT queue, name, rank FROM {WORKFLOW} WHERE holds_turn AND queue = %(queue)s)
    UNION ALL (SELECT * FROM heads ORDER BY rank LIMIT 1)
    LIMIT 1
),
picked AS (
    SELECT locked.id FROM turn, room, LATERAL ({one_of("turn")}) locked
    WHERE {WANTED} > 0 AND {SPACE} > 0
)""")
