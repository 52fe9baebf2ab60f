"""The history of the load. Each ended workflow is counted once, however many people watch."""

from typing import NamedTuple

from ...models import Sample
from .. import db, planner
from ..sql import NOW, WORKFLOW, to_json
from . import counts

SAMPLE = Sample._meta.db_table
ALL = ""

INTERVAL = 10
# How far back a chart reaches, and the period of its points, in seconds.
PERIODS = {3600: INTERVAL, 86400: 600, 7 * 86400: 3600}
# Throughput is the mean over this many seconds, and no sample counts further back.
RECENT = 60
# The most workflows that a reader counts beyond the last sample.
MAX_UNSAMPLED = 5000
MAX_PRUNED = 5000

OWN = f"{SAMPLE} WHERE period = {INTERVAL} AND queue = '{ALL}'"
COUNTED_UNTIL = f"""greatest(
    (SELECT until FROM {OWN} ORDER BY at DESC LIMIT 1), {NOW} - interval '{RECENT} s')"""
# A workflow's end is stamped a little before it commits.
SETTLED = f"{NOW} - interval '1 s'"


def _start(period: object) -> str:
    return f"date_bin({period} * interval '1 s', {NOW}, timestamptz 'epoch')"


DUE = f"SELECT NOT EXISTS (SELECT FROM {OWN} AND at = {_start(INTERVAL)})"
LOCK = f"SELECT pg_try_advisory_xact_lock('{SAMPLE}'::regclass::int, 0)"

SPAN = "finished_at > (SELECT since FROM span) AND finished_at <= (SELECT until FROM span)"
# Each ORDER BY is that of the state's index, which keeps the planner from scanning the table.
ENDED = f"""
    (SELECT queue, state, started_at - due_at AS wait FROM {WORKFLOW}
     WHERE state IN ('succeeded', 'cancelled') AND {SPAN} ORDER BY finished_at)
    UNION ALL
    SELECT failed.* FROM json_array_elements_text(%(failing)s) failing(name), LATERAL (
        SELECT queue, state, started_at - due_at FROM {WORKFLOW}
        WHERE state = 'failed' AND queue = failing.name AND {SPAN} ORDER BY finished_at) failed"""

TAKE = f"""
WITH span AS MATERIALIZED (
    SELECT since, greatest(since, {SETTLED}) AS until FROM (SELECT {COUNTED_UNTIL}) _(since)
),
ended AS (
    SELECT queue, count(*) FILTER (WHERE state = 'succeeded') AS succeeded,
        count(*) FILTER (WHERE state = 'failed') AS failed, extract(epoch FROM sum(wait)) AS waited
    FROM ({ENDED}) _ WHERE state <> 'cancelled' GROUP BY queue
),
taken AS (
    SELECT coalesce(queue, '{ALL}'), coalesce(sum(backlog), 0), coalesce(max(oldest_wait), 0),
        coalesce(sum(succeeded), 0), coalesce(sum(failed), 0), coalesce(sum(waited), 0)
    FROM ended FULL JOIN json_to_recordset(%(lines)s)
        lines(queue text, backlog bigint, oldest_wait float8) USING (queue)
    GROUP BY ROLLUP (queue)
)
INSERT INTO {SAMPLE} AS old
    (period, at, seconds, until, queue, backlog, oldest_wait, succeeded, failed, waited)
SELECT period, {_start("period")}, extract(epoch FROM until - since), until, taken.*
FROM taken, span, unnest(%(periods)s::int[]) period
ON CONFLICT (period, queue, at) DO UPDATE SET
    seconds = old.seconds + excluded.seconds, until = excluded.until,
    backlog = greatest(old.backlog, excluded.backlog),
    oldest_wait = greatest(old.oldest_wait, excluded.oldest_wait),
    succeeded = old.succeeded + excluded.succeeded, failed = old.failed + excluded.failed,
    waited = old.waited + excluded.waited
"""

PRUNE = f"""
DELETE FROM {SAMPLE} WHERE id = ANY(ARRAY(
    SELECT id FROM unnest(%(periods)s::int[], %(reaches)s::int[]) kept(length, reach), LATERAL (
        SELECT id FROM {SAMPLE}
        WHERE period = length AND at < {NOW} - (reach + length) * interval '1 s'
        ORDER BY at LIMIT {MAX_PRUNED}) old))
"""

THROUGHPUT = f"""
WITH sampled AS MATERIALIZED (
    SELECT queue, succeeded + failed AS ended, until - seconds * interval '1 s' AS since
    FROM {SAMPLE} WHERE period = {INTERVAL} AND at > {NOW} - interval '{RECENT} s'
),
span AS MATERIALIZED (
    SELECT since, coalesce((
        SELECT finished_at FROM {WORKFLOW}
        WHERE state IN ('succeeded', 'cancelled') AND finished_at > since
        ORDER BY finished_at OFFSET {MAX_UNSAMPLED} LIMIT 1), {NOW}) AS until
    FROM (SELECT {COUNTED_UNTIL}) _(since)
)
SELECT queue, sum(ended)::float8 / (
    SELECT greatest(extract(epoch FROM until - least(since, (SELECT min(since) FROM sampled))), 1)
    FROM span)::float8
FROM (SELECT queue, ended FROM sampled
      UNION ALL SELECT queue, 1 FROM ({ENDED}) _ WHERE state <> 'cancelled') _
GROUP BY queue
"""

HISTORY = f"""
SELECT extract(epoch FROM {NOW} - watched.at)::float8,
    coalesce(own.backlog, 0), coalesce(own.oldest_wait, 0),
    coalesce(own.succeeded / nullif(watched.seconds, 0), 0),
    coalesce(own.failed / nullif(watched.seconds, 0), 0),
    coalesce(own.waited / nullif(own.succeeded + own.failed, 0), 0)
FROM {SAMPLE} watched LEFT JOIN LATERAL (
    SELECT * FROM {SAMPLE} WHERE period = watched.period AND queue = %(queue)s AND at = watched.at
    LIMIT 1) own ON true
WHERE watched.period = %(period)s AND watched.queue = '{ALL}'
  AND watched.at >= {NOW} - %(reach)s * interval '1 s' AND watched.at <= {NOW}
ORDER BY watched.at
"""


class Point(NamedTuple):
    """One period. Times are seconds, and the two outcomes are per second."""

    age: float
    backlog: int
    oldest_wait: float
    succeeded: float
    failed: float
    mean_wait: float


def take() -> bool:
    """Record the load if nobody has in this interval, and forget what no chart reaches."""
    if not _ask(DUE):
        return False
    with planner.in_index_order():
        # Asked again, since the last holder of the lock may have just committed.
        if not (_ask(LOCK) and _ask(DUE)):
            return False
        by_state = counts.by_state(["enqueued"])
        lines = [
            {
                "queue": queue,
                "backlog": by_state[queue].get("enqueued", counts.Count()).value,
                "oldest_wait": max(waits.values()).total_seconds(),
            }
            for queue, waits in counts.oldest_waits().items()
        ]
        periods = {"periods": list(PERIODS.values())}
        db.execute(TAKE, {"lines": to_json(lines), "failing": _failing(by_state), **periods})
        db.execute(PRUNE, {"reaches": list(PERIODS), **periods})
    return True


def _ask(sql: str) -> bool:
    return bool(db.execute(sql)[0][0])


def _failing(by_state: dict[str, dict[str, counts.Count]]) -> str:
    return to_json([queue for queue, states in by_state.items() if "failed" in states])


def throughput(by_state: dict[str, dict[str, counts.Count]]) -> dict[str, float]:
    """How many of each queue's workflows succeeded or failed a second, in about the last minute."""
    return dict(db.execute(THROUGHPUT, {"failing": _failing(by_state)}, prepare=True))


def history(queue: str, reach: int) -> list[Point]:
    """A queue's periods, oldest first. Those in which no worker was there to look are missing."""
    params = {"queue": queue, "reach": reach, "period": PERIODS[reach]}
    return [Point(*row) for row in db.execute(HISTORY, params)]
