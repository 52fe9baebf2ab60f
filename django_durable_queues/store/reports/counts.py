"""Counting each queue's workflows, at a cost that does not grow with their number.

`by_state` and `oldest_waits` keep their plans, so they are called under `planner.in_index_order`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import NamedTuple

from ...models import Worker
from .. import db
from ..sql import NOW, WORKFLOW

# The most rows of one state that are counted. Past that, a sample of the table gives an estimate,
# or the exact number if the table is no larger than the sample.
MAX_COUNTED = 20_000
SAMPLE_PAGES = 3000


class Count(NamedTuple):
    value: int = 0
    exact: bool = True

    @property
    def rounded(self) -> int:
        """A sample is good for two digits at most."""
        return self.value if self.exact else round(self.value, 2 - len(str(self.value)))


def queues_with(state: str) -> str:
    """The recursive query `queues`, for a state whose index starts with the queue."""
    rows = f"{WORKFLOW} WHERE state = '{state}'"
    return f"""queues AS (
        (SELECT queue FROM {rows} ORDER BY queue LIMIT 1)
        UNION ALL
        SELECT next.* FROM queues, LATERAL (
            SELECT queue FROM {rows} AND queue > queues.queue ORDER BY queue LIMIT 1) next)"""


def _count_by_queue(state: str, order: str) -> str:
    """The queues share `MAX_COUNTED` equally."""
    rows = f"{WORKFLOW} WHERE state = '{state}'"
    return f"""
    WITH RECURSIVE {queues_with(state)}
    SELECT queue, '{state}', n, n <= share
    FROM queues, (SELECT %(counted)s / nullif(count(*), 0) AS share FROM queues) _, LATERAL (
        SELECT count(*) AS n FROM (
            SELECT FROM {rows} AND queue = queues.queue ORDER BY {order} LIMIT share + 1) capped
    ) counted"""


# Each ORDER BY is that of the state's index, which keeps the planner from scanning the table.
COUNTS = f"""
SELECT queue, state, count(*), true FROM {WORKFLOW} WHERE state = 'running' GROUP BY queue, state
UNION ALL ({_count_by_queue("enqueued", "name, rank")})
UNION ALL ({_count_by_queue("failed", "finished_at")})
UNION ALL
SELECT queue, state, count(*), sum(count(*)) OVER () <= %(counted)s FROM (
    SELECT queue, state FROM {WORKFLOW} WHERE state IN ('delayed', 'waiting')
    ORDER BY due_at, position LIMIT %(counted)s + 1) capped
GROUP BY queue, state
"""

RUNNING = f"""
SELECT queue, worker_id, name, count(*) FROM {WORKFLOW} WHERE state = 'running' GROUP BY 1, 2, 3"""

# The share of the table comes from its size on disk, which unlike its statistics is never stale.
PERCENT = f"""least(100, 100.0 * %(pages)s * current_setting('block_size')::int
    / greatest(pg_relation_size('{WORKFLOW}'), 1))"""
SAMPLE = f"""
SELECT queue, state, (found * 100 / percent)::bigint, percent = 100
FROM (SELECT {PERCENT} AS percent) _, LATERAL (
    SELECT queue, state COLLATE "C", count(*) AS found
    FROM {WORKFLOW} TABLESAMPLE SYSTEM (percent) REPEATABLE (0)
    WHERE state = ANY(%(states)s) GROUP BY 1, 2) sampled
"""

# The oldest is at the front of its name and priority, so this visits each such front. It looks a
# little past the head, because a workflow that is put back keeps its place but begins a new wait.
LINE = f"{WORKFLOW} WHERE state = 'enqueued'"
OLDEST_WAITS = f"""
WITH RECURSIVE heads AS (
    (SELECT queue, name, rank, priority FROM {LINE} ORDER BY queue, name, rank LIMIT 1)
    UNION ALL
    SELECT next.* FROM heads, LATERAL (
        SELECT queue, name, rank, priority FROM {LINE}
        AND (queue, name, rank) >= (heads.queue, heads.name, (1 - heads.priority) * {2**55})
        ORDER BY queue, name, rank LIMIT 1) next
)
SELECT queue, name, extract(epoch FROM {NOW} - min(due_at))::float8 FROM heads, LATERAL (
    SELECT due_at FROM {LINE} AND queue = heads.queue AND name = heads.name AND rank >= heads.rank
    ORDER BY rank LIMIT 32) front
GROUP BY queue, name
"""


def running(workers: Iterable[Worker]) -> Counter[object]:
    """By queue and by (queue, worker id), and for these by (queue, host) and (worker id, pool).

    One pass for all of them, since no index leads from a worker to its workflows.
    """
    by_id = {worker.id: worker for worker in workers}
    found: Counter[object] = Counter()
    for queue, id, name, count in db.execute(RUNNING, prepare=True):
        places: list[object] = [queue, (queue, id)]
        if holder := by_id.get(id):
            places += [(queue, holder.host), (id, holder.pool(name))]
        found.update(dict.fromkeys(places, count))
    return found


def oldest_waits() -> dict[str, dict[str, timedelta]]:
    """By queue, then by the name of each workflow in its backlog."""
    waits: dict[str, dict[str, timedelta]] = defaultdict(dict)
    for queue, name, wait in db.execute(OLDEST_WAITS, prepare=True):
        waits[queue][name] = timedelta(seconds=max(wait or 0, 0))
    return waits


def by_state(wanted: Collection[str]) -> dict[str, dict[str, Count]]:
    """By queue, then by state. The count of a state that is not `wanted` may be too low."""
    counts: dict[str, dict[str, Count]] = defaultdict(dict)
    # These have no index by queue.
    capped = {"succeeded", "cancelled"}
    for queue, state, value, exact in db.execute(COUNTS, {"counted": MAX_COUNTED}, prepare=True):
        counts[queue][state] = Count(value, exact)
        if not exact:
            capped.add(state)
    # These two share an index, so the rows of one can hide all of the other's.
    if capped & (due := {"delayed", "waiting"}):
        capped |= due
    if capped := capped.intersection(wanted):
        params = {"pages": SAMPLE_PAGES, "states": list(capped)}
        for queue, state, value, exact in db.execute(SAMPLE, params):
            counted = counts[queue].get(state, Count(exact=False))
            if not counted.exact:
                counts[queue][state] = Count(max(value, counted.value), exact)
    return counts
