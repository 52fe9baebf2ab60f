"""Ending an attempt: the one transition out of `running`, and the one way to end a workflow."""

import traceback
from collections.abc import Iterable
from typing import NamedTuple, NotRequired, Self, TypedDict

from ..text import printable, shorten
from . import db, tickets
from .db import ENDED, FAILURE, NOW, QUEUE, REQUEST, WORKFLOW, Statement


class Error(NamedTuple):
    """An error as text that the database accepts and a person can read."""

    type: str
    message: str
    traceback: str = ""
    path: str = ""

    @classmethod
    def of(cls, error: BaseException) -> Self:
        report = traceback.TracebackException.from_exception(error)
        texts = shorten(str(report), 10_000), shorten("".join(report.format()), 50_000)
        message, trace = (printable(text, keep="\n\t") for text in texts)
        kind = type(error)
        path = f"{kind.__module__}.{kind.__qualname__}"
        return cls(printable(kind.__name__), message, trace, printable(path))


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

# Outcomes come as a map by id, and the guard uses no indexed column: a join or another index
# would tempt the planner, whose statistics of a queue are always stale.
FINISH = f"""
WITH finished AS (
    UPDATE {WORKFLOW} w
    SET (state, result, due_at, finished_at, attempt, retries_used, crashes, holds_turn) = (
        SELECT next.state,
            CASE WHEN next.state = 'succeeded' THEN o ->> 'result' END,
            CASE WHEN ended THEN w.due_at ELSE coalesce(
                to_timestamp((o ->> 'until')::float8),
                {NOW} + (o ->> 'delay')::float8 * interval '1 second') END,
            CASE WHEN ended THEN {NOW} END,
            CASE WHEN ended THEN w.attempt ELSE coalesce((o -> 'attempt')::int, w.attempt) END,
            coalesce((o -> 'retries_used')::int, w.retries_used),
            coalesce((o -> 'crashes')::int, w.crashes),
            w.holds_turn AND (NOT ended OR next.state = 'failed' AND EXISTS (
                SELECT FROM {QUEUE} WHERE name = w.queue AND declared ? 'halt_on_failure'))
        FROM (SELECT o, CASE WHEN w.cancelling THEN 'cancelled' ELSE o ->> 'state' END AS state
              FROM (SELECT %(outcomes)s::jsonb -> w.id::text AS o OFFSET 0) _ OFFSET 0) next,
            LATERAL (SELECT next.state IN {ENDED}) _(ended)
        ),
        last_worker = coalesce(worker_id, last_worker), worker_id = NULL, cancelling = false
    WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(outcomes)s::jsonb)::uuid))
      AND claim = (%(outcomes)s::jsonb -> id::text -> 'claim')::int
      AND worker_id IS NOT DISTINCT FROM %(worker)s::uuid
    RETURNING id, state, queue, partition_key, rank, context,
        attempt - (finished_at IS NULL)::int AS attempt,
        CASE WHEN state <> 'succeeded' THEN %(outcomes)s::jsonb -> id::text -> 'error' END AS error,
        hooks -> state AS hook,
        state IN {ENDED} AND (relation = 'child' OR watchers IS NOT NULL) AS watched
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


def finish(worker: str | None, outcomes: Iterable[Outcome]) -> Statement:
    """Store the outcomes whose claim `worker` still holds.

    Each returns its id, its new state, and whether its end is news to another workflow.
    """
    # One process can hold two claims of a workflow if it outlived its lease. The later one counts.
    by_id = {outcome["id"]: outcome for outcome in sorted(outcomes, key=lambda o: o["claim"])}
    return Statement(FINISH, {"worker": worker, "outcomes": db.to_json(by_id)})
