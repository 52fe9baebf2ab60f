"""Ending an attempt: the one transition out of `running`, and the one way to end a workflow."""

from collections.abc import Iterable
from operator import itemgetter
from typing import NotRequired, TypedDict

from . import tickets
from .error import Error
from .sql import ENDED, FAILURE, NOW, QUEUE, REQUEST, UNSTARTED, WORKFLOW, Statement, to_json


class Outcome(TypedDict):
    """What an attempt changes. Counters that it leaves out keep their values."""

    id: str
    claim: int
    state: str
    result: NotRequired[str]
    error: NotRequired[Error]
    delay: NotRequired[float]
    # When a wait ends at the latest, in seconds since the epoch.
    until: NotRequired[float | None]
    attempt: NotRequired[int]
    retries_used: NotRequired[int]
    crashes: NotRequired[int]


def again(id: str, claim: int, attempt: int, delay: float = 0) -> Outcome:
    """Go back to the same place in the line, as the given attempt."""
    state = "delayed" if delay else "enqueued"
    return {"id": id, "claim": claim, "state": state, "attempt": attempt, "delay": delay}


def failed(id: str, claim: int, error: Error) -> Outcome:
    return {"id": id, "claim": claim, "state": "failed", "error": error}


def crashed(
    id: str, claim: int, attempt: int, crashes: int, allowed: int, cause: str, delay: float = 0
) -> Outcome:
    """Run again after a crash, unless `crashes` earlier ones have used up what is allowed."""
    if crashes >= allowed:
        message = f"{cause} That is crash {crashes + 1}, and max_recoveries is {allowed}."
        outcome = failed(id, claim, Error("MaxRecoveriesExceeded", message))
    else:
        outcome = again(id, claim, attempt + 1, delay)
        outcome["error"] = Error("Crash", cause)
    outcome["crashes"] = crashes + 1
    return outcome


HOOK_OPTIONS = ("queue", "priority", "partition_key", "timeout", "labels")
# Stands for the ended workflow's id in a hook's stored arguments.
ID_PLACEHOLDER = "<id>"
# Begins with the time, as the ids from an enqueue do.
NEW_ID = f"""(lpad(to_hex((extract(epoch FROM {NOW}) * 1000)::bigint), 12, '0')
        || '7' || right(replace(gen_random_uuid()::text, '-', ''), 19))::uuid"""

# A cancel that came meanwhile takes the place of any outcome.
ENDS = f"(cancelling OR o.state IN {ENDED})"
HALTS = f"SELECT FROM {QUEUE} WHERE name = w.queue AND declared ? 'halt_on_failure'"
# The guard against a stale worker.
FENCE = "w.claim = o.claim + 0 AND worker_id IS NOT DISTINCT FROM %(worker)s::uuid"

# No condition can be hashed, and only the id has an index, so each outcome is one probe. The
# planner would choose worse, since its statistics of a queue are always stale.
FINISH = f"""
WITH finished AS (
    UPDATE {WORKFLOW} w SET
        state = CASE WHEN cancelling THEN 'cancelled' ELSE o.state END,
        result = CASE WHEN NOT cancelling THEN o.result END,
        due_at = CASE WHEN {ENDS} THEN due_at
            ELSE coalesce(to_timestamp(until), {NOW} + delay * interval '1 second') END,
        finished_at = CASE WHEN {ENDS} THEN {NOW} END,
        attempt = CASE WHEN {ENDS} THEN w.attempt ELSE coalesce(o.attempt, w.attempt) END,
        retries_used = coalesce(o.retries_used, w.retries_used),
        crashes = coalesce(o.crashes, w.crashes),
        holds_turn = holds_turn AND NOT cancelling
            AND (o.state NOT IN {ENDED} OR o.state = 'failed' AND EXISTS ({HALTS})),
        last_worker = coalesce(worker_id, last_worker), worker_id = NULL, cancelling = false
    FROM json_to_recordset(%(outcomes)s) o(id uuid, claim int, state text, result text, error json,
        delay float8, until float8, attempt int, retries_used int, crashes int)
    WHERE w.id = ANY(ARRAY[o.id]) AND {FENCE}
    RETURNING w.id, w.state, queue, partition_key, rank, context, error, hooks -> w.state AS hook,
        w.attempt - (finished_at IS NULL)::int AS attempt,
        w.state IN {ENDED} AND (relation = 'child' OR watchers IS NOT NULL) AS watched
),
failures AS (
    INSERT INTO {FAILURE}
        (workflow_id, attempt, worker, error_type, message, traceback, error_class)
    SELECT id, attempt, %(worker)s::uuid, error ->> 0, error ->> 1, error ->> 2, error ->> 3
    FROM finished WHERE error IS NOT NULL
),
told AS (
    INSERT INTO {REQUEST} (workflow_id, kind) SELECT id, 'changed' FROM finished WHERE watched
),
hooks AS (
    INSERT INTO {WORKFLOW} (id, name, queue, priority, partition_key, timeout, labels, hooks,
        arguments, context, parent_id, relation, state, due_at)
    SELECT {NEW_ID}, new.name, new.queue, coalesce(new.priority, 0), new.partition_key, new.timeout,
        new.labels, new.hooks, replace(new.arguments, '{ID_PLACEHOLDER}', finished.id::text),
        finished.context, finished.id, 'hook', 'enqueued', {NOW}
    FROM finished, jsonb_populate_record(NULL::{WORKFLOW}, hook) new WHERE hook IS NOT NULL
    RETURNING queue, partition_key, rank
),
unblocked AS (SELECT queue, partition_key, rank FROM finished UNION ALL TABLE hooks),
tickets AS ({tickets.issue("unblocked")})
SELECT id::text, state, watched OR hook IS NOT NULL FROM finished
"""


def cancelling_unstarted(among: str) -> str:
    """SQL to cancel workflows that have never started, and so have no body to stop and no children.

    `among` goes on from a WHERE clause. Locked rows are passed over.
    """
    outcomes = f"""(
    SELECT json_agg(unstarted) FROM (
        SELECT id, claim, 'cancelled' AS state FROM {WORKFLOW}
        WHERE {UNSTARTED} AND {among} FOR NO KEY UPDATE SKIP LOCKED) unstarted)"""
    # The lock makes the fence needless. The planner would expect it to leave one row, and scan.
    unfenced = FINISH.replace(FENCE, "true").replace("%(worker)s", "NULL")
    return unfenced.replace("%(outcomes)s", outcomes)


def finish(worker: str | None, outcomes: Iterable[Outcome]) -> Statement:
    """Store the outcomes whose claim `worker` still holds.

    Each returns its id, its new state, and whether its end is news to another workflow.
    """
    # One process can hold two claims of a workflow if it outlived its lease. The later one counts.
    by_id = {outcome["id"]: outcome for outcome in sorted(outcomes, key=itemgetter("claim"))}
    return Statement(FINISH, {"worker": worker, "outcomes": to_json([*by_id.values()])})
