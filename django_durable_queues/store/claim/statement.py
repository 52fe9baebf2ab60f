"""The claim: one statement that takes a queue's next workflows for a worker.

    room     how many may start, under the queue's own limits
    heads    the first enqueued row of each workflow name
    picked   the rows to take, locked by the ORM query in `claimable`
    claimed  those rows, now running

Each stage is a CTE, and a queue's statement holds only the stages that its limits need.
"""

from functools import lru_cache

from ...limits import Limits
from ...quantities import MAX_COUNT
from ..sql import NOW, QUEUE, REQUEST, WORKER, WORKFLOW, Statement, to_json
from . import keys, line, rates
from .asks import Ask

RUNNING = f"SELECT count(*) FROM {WORKFLOW} WHERE state = 'running' AND queue = %(queue)s"
UNPAUSED = f"CASE WHEN queue.paused_until > {NOW} THEN 0 ELSE {MAX_COUNT} END"
EVERYWHERE = f"%(concurrency)s::int - ({RUNNING})"
ON_HOST = f"""%(host_concurrency)s::int - ({RUNNING}
    AND worker_id = ANY(ARRAY(SELECT id FROM {WORKER} WHERE host = worker.host)))"""

# No row, and so no claim, if the worker was reaped or the limits have changed.
ROOM = f"""
room AS MATERIALIZED (
    SELECT greatest(least({{free}}), 0)::int AS free, worker.workflows AS known
    FROM {QUEUE} queue, {WORKER} worker
    WHERE queue.name = %(queue)s AND queue.version = %(version)s AND worker.id = %(worker)s
)"""

# `= ANY(ARRAY(...))` runs the locking query once. `IN (...)` may run it again and take too many.
TAKE = f"""
claimed AS (
    UPDATE {WORKFLOW}
    SET state = 'running', worker_id = %(worker)s, claim = claim + 1, started_at = {NOW},
        first_started_at = coalesce(first_started_at, started_at) {{turn}}
    WHERE id = ANY(ARRAY(SELECT id FROM picked))
    RETURNING id, claim, name, queue, arguments, attempt, retries_used, crashes, timeout,
        context, expires_at, rank
)"""

# The first row is about the claim as a whole, and each of the others is a `Claimed`.
ANSWER = f"""
SELECT json_build_array(free, {{marks}}, {{more}}, date_part('epoch', {{again_at}} - {NOW}),
    date_part('epoch', {NOW}))::text, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM room UNION ALL (
    SELECT id::text, claim, name, queue, arguments, attempt, retries_used, crashes, timeout,
        context, claim = 1 AND expires_at <= {NOW}
        OR EXISTS (SELECT FROM {REQUEST} WHERE kind = 'cancel') AND EXISTS (
            SELECT FROM {REQUEST} WHERE kind = 'cancel' AND workflow_id = claimed.id OFFSET 0)
    FROM claimed ORDER BY rank)"""


@lru_cache(maxsize=1024)
def _compose(limits: Limits, marked: bool, one_name: bool) -> tuple[str, dict[str, object]]:
    """The statement for these limits, and the parameters that come from them."""
    heads = [line.HEADS_FROM_MARKS if marked else line.HEADS]
    if limits.partitioned:
        pick = keys.pick_by_key(limits.ordered, bool(limits.partition_rate_limit))
    elif limits.ordered:
        pick = line.pick_in_order()
    elif one_name and not limits.rate_limit:
        heads, pick = [], line.pick_one_name()
    else:
        pick = line.pick_any()
    bounds = {
        EVERYWHERE: limits.concurrency,
        ON_HOST: limits.host_concurrency,
        rates.FREE: limits.rate_limit,
    }
    stages = [
        ROOM.format(free=", ".join([UNPAUSED, *(sql for sql, limit in bounds.items() if limit)])),
        *heads,
        pick.before,
        TAKE.format(turn=", holds_turn = true" * limits.ordered) + pick.after,
    ]
    again_at = f"{pick.again_at}::timestamptz"
    if limits.rate_limit:
        stages = [rates.BUDGET, *stages, rates.RECORD]
        again_at = f"coalesce({rates.OPENS}, {again_at})"
    if limits.rate_limit or limits.partition_rate_limit:
        again_at = f"CASE WHEN EXISTS (SELECT FROM heads) THEN {again_at} END"
    answer = ANSWER.format(marks=pick.marks, more=pick.more, again_at=again_at)
    return f"WITH RECURSIVE {', '.join(stages)} {answer}", {
        "concurrency": limits.concurrency,
        "host_concurrency": limits.host_concurrency,
        "partition_concurrency": limits.key_slots,
        "rate_limit": rates.windows(limits.rate_limit),
        "partition_rate_limit": rates.windows(limits.partition_rate_limit),
    }


def claim(worker: str, ask: Ask) -> Statement:
    """Must follow `locks` in one transaction, because a count cannot see uncommitted claims."""
    marks = ask.marks or {}
    sql, from_limits = _compose(ask.limits, ask.marks is not None, len(marks) == 1)
    name, rank = next(iter(marks.items()), (None, None))
    params = {
        "worker": worker,
        "queue": ask.queue,
        "version": ask.version,
        "threads": ask.threads,
        "coroutines": ask.coroutines,
        "total": ask.total,
        "marks": to_json(marks),
        "name": name,
        "rank": rank,
        "since": ask.since,
    }
    return Statement(sql, params | from_limits)
