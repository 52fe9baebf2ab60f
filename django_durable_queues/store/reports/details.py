"""A close look at one queue or one workflow. Every read is bounded."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from ...models import WorkflowStatus
from .. import db, planner
from ..claim.line import HEADS, LINE
from ..sql import NOW, TICKET, WORKFLOW, Row
from . import counts
from .counts import Count
from .listing import LARGE

SHOWN = 10
# The longest backlog whose keys are counted. Those of a longer one are sampled.
MAX_KEYED = 100_000
# Run times come from a queue's share of the workflows that were done last.
RECENTLY_DONE = 100_000
MAX_TIMED = 10_000
MAX_RELATIVES = 100
MAX_CHILDREN_COUNTED = 50_000

# Keys take turns, so on a partitioned queue those with the oldest tickets come first.
NEXT = f"""
WITH RECURSIVE {HEADS},
keys AS (
    SELECT key, min(due_at) AS due_at, min(id) AS ticket FROM (
        SELECT * FROM {TICKET} WHERE queue = %(queue)s AND due_at <= {NOW}
        ORDER BY due_at, id LIMIT {20 * SHOWN}) oldest
    GROUP BY key
)
(SELECT id FROM {WORKFLOW}
 WHERE holds_turn AND queue = %(queue)s AND partition_key IS NULL AND state || '' = 'enqueued')
UNION ALL
(SELECT id FROM keys, LATERAL (
    SELECT id FROM {LINE} AND partition_key = keys.key ORDER BY rank LIMIT 1) front
 ORDER BY due_at, ticket LIMIT {SHOWN})
UNION ALL
(SELECT id FROM heads, LATERAL (
    SELECT id, rank FROM {LINE} AND name = heads.name AND rank >= heads.rank
    ORDER BY rank LIMIT {SHOWN}) front
 ORDER BY front.rank LIMIT {SHOWN})
"""

KEYS = f"""
WITH backlog AS ({{backlog}} ORDER BY 2 DESC LIMIT {SHOWN}),
running AS (
    SELECT partition_key, count(*) AS running FROM {WORKFLOW}
    WHERE state = 'running' AND queue = %(queue)s AND partition_key IS NOT NULL GROUP BY 1
)
SELECT partition_key, coalesce(running, 0), coalesce(backlog, 0), coalesce(exact, true), (
    SELECT extract(epoch FROM {NOW} - due_at)::float8 FROM {LINE}
    AND partition_key = busiest.partition_key ORDER BY rank LIMIT 1)
FROM (SELECT * FROM backlog FULL JOIN running USING (partition_key)
      ORDER BY backlog DESC NULLS LAST, running DESC NULLS LAST, 1 LIMIT {SHOWN}) busiest
"""
COUNTED_KEYS = f"""
SELECT partition_key, count(*) AS backlog, true AS exact FROM (
    SELECT partition_key FROM {LINE} AND partition_key IS NOT NULL
    ORDER BY partition_key, rank LIMIT {2 * MAX_KEYED}) line
GROUP BY 1"""
# A sample finds the large keys, but overrates the small ones that it happens to meet.
SAMPLED_KEYS = f"""
SELECT partition_key, CASE WHEN counted > 5000 THEN greatest(counted, guess) ELSE counted END
    AS backlog, counted <= 5000 AS exact
FROM (SELECT partition_key, (count(*) * 100 / percent)::bigint AS guess
      FROM (SELECT {counts.PERCENT} AS percent) _, LATERAL (
          SELECT partition_key FROM {WORKFLOW} TABLESAMPLE SYSTEM (percent) REPEATABLE (0)
          WHERE state = 'enqueued' AND queue = %(queue)s AND partition_key IS NOT NULL) sampled
      GROUP BY partition_key, percent ORDER BY 2 DESC LIMIT {2 * SHOWN}) large,
    LATERAL (SELECT count(*) AS counted FROM (
        SELECT FROM {LINE} AND partition_key = large.partition_key ORDER BY rank LIMIT 5001) _) own
"""

RUN_TIMES = f"""
SELECT name, count(*), percentile_disc(ARRAY[0.5, 0.95, 0.99, 1]) WITHIN GROUP (ORDER BY seconds)
FROM (
    SELECT name, extract(epoch FROM finished_at - started_at)::float8 AS seconds FROM (
        SELECT queue, name, state, started_at, finished_at FROM {WORKFLOW}
        WHERE state IN ('succeeded', 'cancelled') ORDER BY finished_at DESC LIMIT {RECENTLY_DONE}
    ) done
    WHERE queue = %(queue)s AND state = 'succeeded' AND started_at IS NOT NULL LIMIT {MAX_TIMED}
) timed
GROUP BY name ORDER BY 2 DESC, 1 LIMIT {5 * SHOWN}
"""

FAMILY = f"""
WITH RECURSIVE up AS (
    SELECT id, parent_id FROM {WORKFLOW} WHERE id = %(id)s
    UNION ALL
    SELECT parent.* FROM up, LATERAL (
        SELECT id, parent_id FROM {WORKFLOW} WHERE id = up.parent_id LIMIT 1) parent
),
down AS (
    SELECT %(id)s::uuid AS id, 0 AS depth
    UNION ALL
    SELECT child.id, depth + 1 FROM down, LATERAL (
        SELECT id FROM (SELECT id FROM {WORKFLOW} WHERE parent_id = down.id OFFSET 0) _
        LIMIT {2 * SHOWN}) child
    WHERE depth < {SHOWN}
)
(SELECT id FROM up LIMIT {SHOWN + 1}) UNION (SELECT id FROM down LIMIT {MAX_RELATIVES})
"""

OFFSPRING = f"""
SELECT state, count(*), sum(count(*)) OVER () < {MAX_CHILDREN_COUNTED} FROM (
    SELECT state FROM (SELECT state FROM {WORKFLOW} WHERE parent_id = %(id)s OFFSET 0) _
    LIMIT {MAX_CHILDREN_COUNTED}) capped
GROUP BY state ORDER BY state
"""


class Key(NamedTuple):
    key: str
    running: int
    backlog: Count
    # How long the first of its backlog has waited, in seconds.
    wait: float | None


class RunTimes(NamedTuple):
    name: str
    runs: int
    # The median, the 95th and 99th percentiles and the longest, in seconds.
    percentiles: list[float]


def _in_order(ids: Iterable[UUID]) -> list[WorkflowStatus]:
    ids = list(dict.fromkeys(ids))
    found = WorkflowStatus.objects.defer(*LARGE).in_bulk(ids)
    return [found[id] for id in ids if id in found]


def _read(sql: str, **params: object) -> list[Row]:
    with planner.bounded():
        return db.execute(sql, params)


def next_in_line(queue: str) -> list[WorkflowStatus]:
    return _in_order(id for (id,) in _read(NEXT, queue=queue))[:SHOWN]


def busiest_keys(queue: str, backlog: int) -> list[Key]:
    sql = KEYS.replace("{backlog}", COUNTED_KEYS if backlog <= MAX_KEYED else SAMPLED_KEYS)
    rows = _read(sql, queue=queue, pages=counts.SAMPLE_PAGES)
    return [Key(key, running, Count(size, exact), wait) for key, running, size, exact, wait in rows]


def run_times(queue: str) -> list[RunTimes]:
    return [RunTimes(*row) for row in _read(RUN_TIMES, queue=queue)]


def family(id: UUID) -> list[WorkflowStatus]:
    """A workflow with its nearest ancestors and descendants, in the order of their enqueues.

    Empty if it has none.
    """
    with planner.by_index():
        ids = [each for (each,) in db.execute(FAMILY, {"id": id}, prepare=True)]
        rows = _in_order(ids) if len(ids) > 1 else []
    return sorted(rows, key=lambda row: (row.created_at, row.position))


def offspring(id: UUID) -> dict[str, Count]:
    """How many children, forks and hooks it has in each state. An inexact count is a minimum."""
    return {state: Count(count, exact) for state, count, exact in _read(OFFSPRING, id=id)}
