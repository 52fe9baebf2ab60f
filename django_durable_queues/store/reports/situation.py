"""Reading what stands between one workflow and its start, with the claim's own expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from ...limits import Limits
from ...models import ENDED
from .. import db, planner, queues
from ..claim import keys, line, rates
from ..claim.statement import EVERYWHERE, ON_HOST, UNPAUSED
from ..sql import FAILURE, NOW, QUEUE, WAIT, WORKER, WORKFLOW
from ..status import STATE

# The most workflows ahead of it that are counted, and the most waits that are read.
MAX_AHEAD = 10_000
MAX_WAITS = 3


class Entry(NamedTuple):
    """A workflow. Times are seconds since the epoch, on the database's clock."""

    id: str
    name: str
    queue: str
    key: str | None
    state: str
    rank: int
    worker: str | None
    holds_turn: bool
    cancelling: bool
    claim: int
    attempt: int
    due_at: float | None
    expires_at: float | None
    started_at: float | None
    finished_at: float | None


class Process(NamedTuple):
    """A worker, and what it could do for this workflow."""

    id: str
    host: str
    pid: int
    live: bool
    draining: bool
    serves: bool
    # Each name that it knows, to the pool that runs it.
    pools: dict[str, str]
    sizes: dict[str, int]
    # What `host_concurrency` leaves free on its host.
    host_room: int | None


class Budget(NamedTuple):
    starts: int | None = None
    opens: float | None = None


@dataclass
class Situation:
    now: float
    workflow: Entry
    # The type and message of the error that ended its last attempt.
    error: list[str] | None
    # The kind, target and key of the first things that it waits for, and how many there are.
    waits: list[list[str]]
    wait_count: int
    limits: Limits = field(default_factory=Limits)
    paused_until: float | None = None
    workers: list[Process] = field(default_factory=list)
    # On any queue, longest first.
    running: list[Entry] = field(default_factory=list)
    # What `concurrency` and `partition_concurrency` leave free.
    room: int | None = None
    key_room: int | None = None
    budget: Budget = field(default_factory=Budget)
    key_budget: Budget = field(default_factory=Budget)
    # The workflow whose turn it is, if the line is ordered.
    turn: Entry | None = None
    # The enqueued workflows before it in its line, and those of them that have its name.
    ahead: int = 0
    alike_ahead: int = 0


def _epoch(*times: str) -> str:
    return ", ".join(f"extract(epoch FROM {time})::float8" for time in times)


def _entry(state: str = "state") -> str:
    return f"""json_build_array(id, name, queue, partition_key, {state}, rank, worker_id,
        holds_turn, cancelling, claim, attempt,
        {_epoch("due_at", "expires_at", "started_at", "finished_at")})"""


ITSELF = f"""
SELECT {_epoch(NOW)}, {_entry(STATE)},
    (SELECT CASE WHEN attempt = w.attempt - (w.finished_at IS NULL)::int
        THEN ARRAY[error_type, left(message, 1000)] END
     FROM {FAILURE} WHERE workflow_id = w.id ORDER BY id + 0 DESC LIMIT 1),
    ARRAY(SELECT ARRAY[kind, target_id::text, key] FROM {WAIT} WHERE workflow_id = w.id
          ORDER BY "group" LIMIT {MAX_WAITS}),
    (SELECT count(*) FROM {WAIT} WHERE workflow_id = w.id)
FROM {WORKFLOW} w WHERE id = %(id)s"""

WORKERS = f"""
SELECT json_build_array(id, host, pid, lease_expires_at > {NOW}, draining, queues ? %(queue)s,
    (SELECT coalesce(json_object_agg(key, value -> 'pool'), '{{}}') FROM jsonb_each(workflows)),
    json_build_object('threads', threads, 'coroutines', coroutines), {ON_HOST})
FROM {WORKER} worker ORDER BY host, pid"""

AHEAD_IN_QUEUE = f"""
SELECT ahead.name FROM heads, LATERAL (
    SELECT name FROM {line.LINE} AND name = heads.name AND rank >= heads.rank AND rank < %(rank)s
    ORDER BY rank LIMIT {MAX_AHEAD}) ahead"""
AHEAD_IN_KEY = f"""
SELECT name FROM {line.LINE} AND partition_key = %(key)s AND rank < %(rank)s ORDER BY rank"""
TURN_IN_QUEUE = f"""
    (SELECT id FROM {WORKFLOW} WHERE holds_turn AND queue = %(queue)s)
    UNION ALL
    (SELECT id FROM (SELECT * FROM heads ORDER BY rank LIMIT 1) head, LATERAL (
        SELECT id FROM {line.LINE} AND name = head.name AND rank = head.rank LIMIT 1) found)
    LIMIT 1"""


@lru_cache
def _surroundings(partitioned: bool, ordered: bool) -> str:
    """One statement, so that the counts and the evidence for them are of one moment."""
    turn = keys.TURN if partitioned else TURN_IN_QUEUE
    return f"""
    WITH RECURSIVE {line.HEADS}
    SELECT (SELECT {_epoch("paused_until")} FROM {QUEUE} queue
            WHERE name = %(queue)s AND {UNPAUSED} = 0),
        ARRAY({WORKERS}),
        ARRAY(SELECT {_entry()} FROM {WORKFLOW} WHERE state = 'running' ORDER BY started_at, rank),
        {EVERYWHERE}, {keys.SLOTS if partitioned else "NULL"},
        own.starts, {_epoch("own.opens")}, of_key.starts, {_epoch("of_key.opens")},
        (SELECT {_entry(STATE)} FROM {WORKFLOW} w
         WHERE {ordered} AND id = (SELECT id FROM ({turn}) turn)),
        ahead.*
    FROM (SELECT %(key)s::text COLLATE "C" AS key) keys,
        LATERAL ({rates.budget("rate_limit", rates.QUEUE_SCOPE)}) own,
        LATERAL ({rates.budget("partition_rate_limit", rates.KEY_SCOPE)}) of_key,
        (SELECT count(*), count(*) FILTER (WHERE name = %(name)s)
         FROM ({AHEAD_IN_KEY if partitioned else AHEAD_IN_QUEUE} LIMIT {MAX_AHEAD}) line) ahead"""


def situation(id: str, declared: Mapping[str, Limits]) -> Situation | None:
    """None if there is no such workflow. `declared` stands in for queues with no worker."""
    with planner.in_index_order():
        for now, entry, *rest in db.execute(ITSELF, {"id": id}):
            found = Situation(now, Entry(*entry), *rest)
            if found.workflow.state not in ENDED:
                _look_around(found, declared)
            return found
    return None


def _look_around(found: Situation, declared: Mapping[str, Limits]) -> None:
    workflow = found.workflow
    limits = found.limits = queues.get(workflow.queue, declared).limits
    params: dict[str, Any] = {
        "queue": workflow.queue,
        "name": workflow.name,
        "key": workflow.key or "",
        # One that has yet to join the line will join its back.
        "rank": workflow.rank if workflow.state == "enqueued" or workflow.claim else 2**63 - 1,
        "concurrency": limits.concurrency,
        "host_concurrency": limits.host_concurrency,
        "partition_concurrency": limits.key_slots,
        "rate_limit": rates.windows(limits.rate_limit),
        "partition_rate_limit": rates.windows(limits.partition_rate_limit),
    }
    (row,) = db.execute(_surroundings(limits.partitioned, limits.ordered), params)
    found.paused_until, workers, running, found.room, found.key_room, *budgets = row[:9]
    turn, found.ahead, found.alike_ahead = row[9:]
    found.workers = [Process(*each) for each in workers]
    found.running = [Entry(*each) for each in running]
    found.turn = turn and Entry(*turn)
    if limits.rate_limit:
        found.budget = Budget(*budgets[:2])
    if limits.partition_rate_limit:
        found.key_budget = Budget(*budgets[2:])
