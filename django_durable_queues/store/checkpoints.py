"""Writing and reading checkpoints."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from . import db
from .connections.sessions import MARK
from .sql import NOW, STEP, WORKFLOW, Statement, any_of, to_json

# The name of the checkpoint that holds an answer of patched().
PATCHED = "@patched"


class Checkpoint(NamedTuple):
    branch: str
    name: str
    call: str
    part: int
    fingerprint: str
    result: str | None = None
    error: str | None = None
    # When the pause ends, in seconds since the epoch on the database's clock.
    due: float | None = None
    seconds: float = 0


# The lock keeps the claim from being taken away before this transaction commits.
HELD = f"""
SELECT FROM {WORKFLOW}
WHERE id = new.workflow AND claim = new.claim AND worker_id IS NOT NULL LIMIT 1 FOR SHARE"""

COLUMNS = """workflow_id, claim, branch, name, call, part, fingerprint, result, error, due_at,
    started_at"""

SAVE = f"""
WITH new AS MATERIALIZED (
    SELECT (c ->> 0)::uuid AS workflow, (c ->> 1)::int AS claim, c
    FROM jsonb_array_elements(%(checkpoints)s) c
),
held AS MATERIALIZED (SELECT new.* FROM new, LATERAL ({HELD}) guard),
saved AS (
    INSERT INTO {STEP} ({COLUMNS})
    SELECT workflow, claim, c ->> 2, c ->> 3, c ->> 4, (c ->> 5)::int, c ->> 6, c ->> 7, c ->> 8,
        to_timestamp((c ->> 9)::float8), {NOW} - (c ->> 10)::float8 * interval '1 second'
    FROM held ON CONFLICT DO NOTHING
)
SELECT DISTINCT workflow::text, claim FROM held
"""

SAVE_ONE = f"""
INSERT INTO {STEP} ({COLUMNS})
SELECT id, claim, %(branch)s, %(name)s, %(call)s, %(part)s, %(fingerprint)s, %(result)s, %(error)s,
    to_timestamp(%(due)s), {NOW} - %(seconds)s * interval '1 second'
FROM ({{guard}}) held RETURNING true
"""

GUARD = f"""
SELECT id, claim {{also}} FROM {WORKFLOW}
WHERE id = %(id)s AND claim = %(claim)s AND worker_id IS NOT NULL AND NOT cancelling FOR SHARE"""
# A process that freezes between the guard and its commit must not hold up recovery.
TIME_LIMIT = ", set_config('idle_in_transaction_session_timeout', %(patience)s, true)"

HISTORIES = f"""
SELECT workflow_id::text, branch, name, call, part, fingerprint, result, error,
    extract(epoch FROM due_at)::float8
FROM {STEP}
WHERE workflow_id = {any_of("ids")} AND escaped = 0
ORDER BY id + 0
"""

ESCAPE = f"""
UPDATE {STEP} SET escaped = (%(claims)s::jsonb ->> workflow_id::text)::int
WHERE id = ANY(ARRAY(
    SELECT step.id
    FROM json_to_recordset(%(calls)s) new(workflow uuid, claim int, site text[]),
        LATERAL ({HELD}) guard,
        LATERAL (SELECT id FROM {STEP} WHERE workflow_id = new.workflow AND escaped = 0
                 AND (branch, name, call) = (site[1], site[2], site[3]) OFFSET 0) step))
"""

RETRACT = f"""
DELETE FROM {STEP} WHERE workflow_id = %(id)s
    AND (branch, name, call, part, escaped) = (%(branch)s, %(name)s, %(call)s, 0, 0)"""


def save(checkpoints: Iterable[tuple[str, int, Checkpoint]]) -> Statement:
    """Store the checkpoints whose (id, claim) is still held, and return those. Safe to repeat."""
    rows = [(id, claim, *checkpoint) for id, claim, checkpoint in checkpoints]
    return Statement(SAVE, {"checkpoints": to_json(rows)})


def hold(id: str, claim: int, checkpoint: Checkpoint | None, patience: float | None) -> bool:
    """Tie the open transaction to a claim, with a checkpoint if given. False if it must roll back.

    With `patience`, the transaction has that many seconds to go on. Without, it may last until
    the worker is recovered.
    """
    sql = GUARD.format(also=TIME_LIMIT if patience else f", {MARK}")
    params = {"id": id, "claim": claim, "patience": str(int((patience or 0) * 1000))}
    if checkpoint:
        sql, params = SAVE_ONE.format(guard=sql), params | checkpoint._asdict()
    return bool(db.execute(sql, params, prepare=True))


def retract(id: str, site: tuple[str, str, str]) -> None:
    """Delete the outcome of a call."""
    branch, name, call = site
    db.execute(RETRACT, {"id": id, "branch": branch, "name": name, "call": call})


def histories(ids: Collection[str]) -> Statement:
    """Rows of a workflow's id and a checkpoint, in the order that they were written."""
    return Statement(HISTORIES, {"ids": to_json(list(ids))})


def escape(calls: Collection[tuple[str, int, tuple[str, str, str]]]) -> Statement:
    """Take the calls whose failure ended an attempt out of the history, so a retry repeats them."""
    rows = [{"workflow": id, "claim": claim, "site": site} for id, claim, site in calls]
    claims = {id: claim for id, claim, _ in calls}
    return Statement(ESCAPE, {"calls": to_json(rows), "claims": to_json(claims)})
