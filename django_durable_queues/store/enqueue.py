"""Adding workflows."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import datetime
from typing import Any

from . import db
from .db import NOW, WORKFLOW
from .wake import SURVEY, wake

# A new workflow's columns: id, name, queue and arguments, and the options that were given.
NewRow = dict[str, Any]

MAX_BATCH_ROWS = 10_000

INSERT = f"""
INSERT INTO {WORKFLOW} (
    id, name, queue, arguments, priority, idempotency_key, parent_id, relation, hooks, due_at,
    state)
SELECT id, name, queue, arguments, coalesce(priority, 0), idempotency_key, parent_id, relation,
    hooks, greatest(due, {NOW}), CASE WHEN due > {NOW} THEN 'delayed' ELSE 'enqueued' END
FROM (
    SELECT *, coalesce(run_at, {NOW} + run_in * interval '1 second') AS due
    FROM json_to_recordset(%(rows)s) AS new(
        id uuid, name text, queue text, arguments text, priority smallint, idempotency_key text,
        parent_id uuid, relation text, hooks jsonb, run_at timestamptz, run_in float8)
) new
"""

MATCH = f"""
SELECT new.id, old.id::text
FROM json_to_recordset(%(keys)s) AS new(id text, name text, key text),
LATERAL (SELECT id FROM {WORKFLOW} WHERE name = new.name AND idempotency_key = new.key LIMIT 1) old
"""


def new_ids(count: int) -> list[str]:
    """Version 7 UUIDs: the time keeps the primary key compact, and 72 bits are random."""
    now = f"{time.time_ns() // 1_000_000:012x}"
    start = f"{now[:8]}-{now[8:]}-7"
    noise = os.urandom(9 * count).hex()
    return [
        f"{start}{noise[i : i + 3]}-8{noise[i + 3 : i + 6]}-{noise[i + 6 : i + 18]}"
        for i in range(0, 18 * count, 18)
    ]


def moment_columns(prefix: str, moment: float | datetime) -> NewRow:
    """A time as `<prefix>_at`, or seconds from the database's now as `<prefix>_in`."""
    at, seconds = (moment, None) if isinstance(moment, datetime) else (None, moment)
    return {f"{prefix}_at": at, f"{prefix}_in": seconds}


def insert(rows: Sequence[NewRow]) -> dict[str, str]:
    """Add all the rows, in order, or none. Map the id of each that a key matched to its match."""
    batches = list(_batches(rows))
    matches: dict[str, str] = {}
    with db.atomic() if len(batches) > 1 else nullcontext():
        for batch in batches:
            matches |= _insert(batch)
    wake({SURVEY if "run_at" in row else row["queue"] for row in rows})
    return matches


def _insert(rows: Sequence[NewRow]) -> dict[str, str]:
    keyed = {row["id"]: row for row in rows if "idempotency_key" in row}
    if not keyed:
        db.execute(INSERT, {"rows": db.to_json(rows)})
        return {}
    sql = f"{INSERT} ON CONFLICT DO NOTHING RETURNING id::text"
    for (added,) in db.execute(sql, {"rows": db.to_json(rows)}):
        keyed.pop(added, None)
    if not keyed:
        return {}
    keys = [{"id": id, "name": r["name"], "key": r["idempotency_key"]} for id, r in keyed.items()]
    matches: dict[str, str] = dict(db.execute(MATCH, {"keys": db.to_json(keys)}))
    # A match may have been pruned between the two statements.
    pruned = [row for id, row in keyed.items() if id not in matches]
    return matches | _insert(pruned) if pruned else matches


def _batches(rows: Sequence[NewRow]) -> Iterator[Sequence[NewRow]]:
    start = size = 0
    for end, row in enumerate(rows, 1):
        size += len(row["arguments"])
        if size >= db.MAX_BATCH_BYTES or end - start == MAX_BATCH_ROWS or end == len(rows):
            yield rows[start:end]
            start, size = end, 0
