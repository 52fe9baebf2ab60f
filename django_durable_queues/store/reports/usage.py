"""How much of each limit is in use, for all queues in a fixed number of queries."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from django.db.models.functions import Now

from ...limits import Limits, Rate
from ...models import Worker
from .. import db
from ..claim.rates import windows
from ..sql import NOW, START, TICKET, WORKFLOW, to_json
from . import counts

MAX_KEYS = 1000
# A saturated window frees a few starts at a time, which a worker takes a moment to use.
SATURATED = 0.95

STARTS = f"""
SELECT asked.queue, coalesce(
    (SELECT total_before + count FROM {START} WHERE queue = asked.queue AND scope = ''
     ORDER BY at DESC LIMIT 1)
    - (SELECT total_before FROM {START} WHERE queue = asked.queue AND scope = ''
       AND at > {NOW} - per * interval '1 s' ORDER BY at LIMIT 1), 0)
FROM ROWS FROM (json_to_recordset(%(windows)s) AS (queue text, per float8))
    WITH ORDINALITY asked(queue, per, place)
ORDER BY place
"""

# A key that has used up its rate has a ticket for the time when that opens.
KEYS = f"""
SELECT asked.key, busiest, blocked, (
    SELECT count(DISTINCT key) FROM (
        SELECT key FROM {TICKET} WHERE queue = asked.key AND due_at > {NOW}
        ORDER BY due_at LIMIT {MAX_KEYS}) throttled)
FROM json_each_text(%(sizes)s) asked, LATERAL (
    SELECT coalesce(max(running), 0) AS busiest, count(*) FILTER (
        WHERE CASE WHEN running >= asked.value::int THEN (
            SELECT true FROM {WORKFLOW}
            WHERE state = 'enqueued' AND queue = asked.key AND partition_key = keys.partition_key
            ORDER BY rank LIMIT 1) END) AS blocked
    FROM (SELECT partition_key, count(*) AS running FROM {WORKFLOW}
          WHERE state = 'running' AND queue = asked.key GROUP BY 1) keys) _
"""


class Usage(NamedTuple):
    """One limit. Those on workers and hosts are summed, and that on keys is the busiest key's."""

    limit: str
    used: int | None
    size: int
    # Whether it keeps any of the backlog from starting.
    binds: bool
    rate: Rate | None = None
    # How many keys it holds back, up to `MAX_KEYS`.
    keys: int = 0


class Meter:
    """What the live workers run, and what the ledger of starts holds, at one moment."""

    def __init__(self, limits: Mapping[str, Limits]) -> None:
        workers = list(Worker.objects.annotate(now=Now()).defer("schedules"))
        self.serving: dict[str, list[Worker]] = defaultdict(list)
        for worker in workers:
            for queue in worker.queues if worker.state(worker.now) == "live" else ():
                self.serving[queue].append(worker)
        self.running = counts.running(workers)
        self.starts: dict[str, list[int]] = defaultdict(list)
        self.keys: dict[str, list[int]] = {}
        asked = [
            {"queue": queue, "per": window["per"]}
            for queue, each in limits.items()
            for window in json.loads(windows(each.rate_limit))
        ]
        for queue, used in db.execute(STARTS, {"windows": to_json(asked)}) if asked else ():
            self.starts[queue].append(used)
        if sizes := {q: one.partition_concurrency for q, one in limits.items() if one.partitioned}:
            self.keys = {q: rest for q, *rest in db.execute(KEYS, {"sizes": to_json(sizes)})}

    def able(self, queue: str, names: Collection[str]) -> list[Worker]:
        """The queue's workers that can run any of these workflows."""
        return [w for w in self.serving[queue] if any(name in w.workflows for name in names)]

    def busy(self, queue: str, names: Collection[str]) -> bool:
        """Whether no worker has a thread or a coroutine free for any of these workflows."""
        return all(
            self.running[worker.id, pool] >= getattr(worker, pool)
            for worker in self.serving[queue]
            for name in names
            if (pool := worker.pool(name))
        )

    def usage(self, queue: str, limits: Limits, backlog: Collection[str]) -> Iterator[Usage]:
        """Each limit of a queue whose backlog holds workflows of these names."""
        running, able = self.running[queue], self.able(queue, backlog)
        if size := limits.concurrency:
            yield Usage("concurrency", running, size, bool(able) and running >= size)
        for limit, place in [("worker_concurrency", "id"), ("host_concurrency", "host")]:
            if size := getattr(limits, limit):
                places = {getattr(worker, place) for worker in self.serving[queue]}
                full = all(self.running[queue, getattr(w, place)] >= size for w in able)
                yield Usage(limit, running, size * len(places), bool(able) and full)
        for rate, used in zip(limits.rate_limit, self.starts[queue], strict=True):
            full = used >= rate.limit * (SATURATED if rate.per <= 1 else 1)
            yield Usage("rate_limit", used, rate.limit, bool(able) and full, rate)
        busiest, blocked, throttled = self.keys.get(queue, (0, 0, 0))
        if size := limits.partition_concurrency:
            binds = bool(able and blocked)
            yield Usage("partition_concurrency", busiest, size, binds, keys=blocked)
        for rate in limits.partition_rate_limit:
            binds = bool(able and throttled)
            yield Usage("partition_rate_limit", None, rate.limit, binds, rate, throttled)
