"""Reading each queue's load, at a cost that does not grow with the number of workflows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django.db.models.functions import Now

from ..limits import Limits
from ..models import Queue, Worker
from . import db
from .db import NOW, WORKFLOW

# The most rows of one state that are counted. Past that, a sample of the table gives an estimate,
# or the exact number if the table is no larger than the sample.
MAX_COUNTED = 40_000
SAMPLE_PAGES = 4000


class Count(NamedTuple):
    value: int = 0
    exact: bool = True


@dataclass(frozen=True)
class Stats:
    """What `WorkflowQueue.stats` returns. A count of tens of thousands may be an estimate."""

    limits: Limits
    paused: bool
    workers: int
    running: int
    enqueued: int
    delayed: int
    waiting: int
    failed: int
    oldest_wait: timedelta | None


@dataclass(frozen=True)
class Load:
    queue: Queue
    # Those whose lease holds and that still take work.
    workers: int
    hosts: int
    paused: bool
    running: int
    enqueued: Count
    delayed: Count
    waiting: Count
    failed: Count
    oldest_wait: timedelta | None

    @property
    def slots(self) -> int | None:
        """How many may run at once under the queue's limits, with the workers that it has now."""
        limits = self.queue.limits
        per_worker = (limits.worker_concurrency or 0) * self.workers
        per_host = (limits.host_concurrency or 0) * self.hosts
        return min(filter(None, [limits.concurrency, per_worker, per_host]), default=None)

    @property
    def stats(self) -> Stats:
        counts = self.enqueued, self.delayed, self.waiting, self.failed
        enqueued, delayed, waiting, failed = (count.value for count in counts)
        return Stats(
            self.queue.limits,
            self.paused,
            self.workers,
            self.running,
            enqueued,
            delayed,
            waiting,
            failed,
            self.oldest_wait,
        )

    @property
    def unserved(self) -> bool:
        """Whether it has unfinished work and no worker to do it."""
        counts = self.enqueued, self.delayed, self.waiting
        return not self.workers and bool(self.running or any(count.value for count in counts))


def _count_by_queue(state: str, order: str) -> str:
    """For a state whose index starts with the queue. The queues share `MAX_COUNTED` equally."""
    rows = f"{WORKFLOW} WHERE state = '{state}'"
    return f"""
    WITH RECURSIVE queues AS (
        (SELECT queue FROM {rows} ORDER BY queue LIMIT 1)
        UNION ALL
        SELECT next.* FROM queues, LATERAL (
            SELECT queue FROM {rows} AND queue > queues.queue ORDER BY queue LIMIT 1) next
    )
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

# The share of the table comes from its size on disk, which unlike its statistics is never stale.
PERCENT = f"""least(100, 100.0 * %(pages)s * current_setting('block_size')::int
    / greatest(pg_relation_size('{WORKFLOW}'), 1))"""
SAMPLE = f"""
SELECT queue, state, (count(*) * 100 / percent)::bigint, percent = 100
FROM (SELECT {PERCENT} AS percent) _, LATERAL (
    SELECT queue, state FROM {WORKFLOW} TABLESAMPLE SYSTEM (percent) REPEATABLE (0)
    WHERE state = ANY(%(states)s)) sampled
GROUP BY queue, state, percent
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
SELECT queue, {NOW} - min(due_at) FROM heads, LATERAL (
    SELECT due_at FROM {LINE} AND queue = heads.queue AND name = heads.name AND rank >= heads.rank
    ORDER BY rank LIMIT 32) front
GROUP BY queue
"""

# The planner prices these statements by the size of the table, and would spend longer on
# compiling them than on running them.
NO_JIT = "SET LOCAL jit = off"


def read(declared: Mapping[str, Limits]) -> dict[str, Load]:
    """The load of every queue that is declared here, was ever served or has work, by name."""
    with db.atomic():
        db.execute(NO_JIT)
        counts = _counts()
        waits: dict[str, timedelta] = dict(db.execute(OLDEST_WAITS))
    live = Worker.objects.filter(lease_expires_at__gt=Now(), draining=False)
    hosts = defaultdict(list)
    for served, host in live.values_list("queues", "host"):
        for name in served:
            hosts[name].append(host)
    queues = {queue.name: queue for queue in Queue.objects.all()}
    paused = set(Queue.objects.filter(paused_until__gt=Now()).values_list("name", flat=True))

    loads = {}
    for name in sorted({*declared, *queues, *counts}):
        queue = queues.get(name) or Queue(name=name)
        # With no worker, the row tells of the past, and the code of what the next one will keep.
        if name in declared and not hosts[name]:
            queue.declared = declared[name].to_json()
        count = defaultdict(Count, counts.get(name, {}))
        loads[name] = Load(
            queue=queue,
            workers=len(hosts[name]),
            hosts=len({*hosts[name]}),
            paused=name in paused,
            running=count["running"].value,
            enqueued=count["enqueued"],
            delayed=count["delayed"],
            waiting=count["waiting"],
            failed=count["failed"],
            oldest_wait=waits.get(name),
        )
    return loads


def _counts() -> dict[str, dict[str, Count]]:
    """By queue, then by state."""
    counts: dict[str, dict[str, Count]] = defaultdict(dict)
    capped = set()
    for queue, state, value, exact in db.execute(COUNTS, {"counted": MAX_COUNTED}):
        counts[queue][state] = Count(value, exact)
        if not exact:
            capped.add(state)
    # These two share an index, so the rows of one can hide all of the other's.
    if capped & (due := {"delayed", "waiting"}):
        capped |= due
    if capped:
        params = {"pages": SAMPLE_PAGES, "states": list(capped)}
        for queue, state, value, exact in db.execute(SAMPLE, params):
            counted = counts[queue].get(state, Count(exact=False))
            if not counted.exact:
                counts[queue][state] = Count(max(value, counted.value), exact)
    return counts
