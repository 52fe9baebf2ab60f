"""Messages to a workflow, and the events and streams that it writes."""

from collections.abc import Collection
from typing import NamedTuple

from . import db
from .sql import ENDED, EVENT, MESSAGE, NOW, REQUEST, STREAM_ITEM, WORKFLOW, Statement, to_json
from .status import STATE
from .wake import CHANGED, execute_and_wake, wake

PROGRESS = ""
STREAM_BATCH = 200

# A repeat of a message that was delivered is no error, even if the workflow has ended since.
SEND = f"""
WITH target AS (SELECT id, {STATE} AS state FROM {WORKFLOW} w WHERE id = %(id)s),
sent AS (
    INSERT INTO {MESSAGE} (workflow_id, key, value, idempotency_key)
    SELECT id, %(topic)s, %(value)s, %(key)s FROM target WHERE state NOT IN {ENDED}
    ON CONFLICT DO NOTHING RETURNING workflow_id
),
told AS (INSERT INTO {REQUEST} (workflow_id, kind) SELECT workflow_id, 'changed' FROM sent)
SELECT state, state NOT IN {ENDED} OR EXISTS (
    SELECT FROM {MESSAGE} WHERE workflow_id = %(id)s AND idempotency_key = %(key)s)
FROM target
"""

RECEIVE = f"""
UPDATE {MESSAGE} SET received = true WHERE id = (
    SELECT id FROM {MESSAGE} WHERE workflow_id = %(id)s AND key = %(topic)s AND NOT received
    ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING value
"""

# Equal messages cannot be told apart, so the latest is as good as the very one.
PUT_BACK = f"""
UPDATE {MESSAGE} SET received = false WHERE id = (
    SELECT id FROM {MESSAGE}
    WHERE workflow_id = %(id)s AND key = %(topic)s AND received AND value = %(value)s
    ORDER BY id DESC LIMIT 1)
"""

SET_EVENT = f"""
WITH told AS (
    INSERT INTO {REQUEST} (workflow_id, kind)
    SELECT %(id)s, 'changed' WHERE %(key)s <> '{PROGRESS}'
)
INSERT INTO {EVENT} (workflow_id, key, value) VALUES (%(id)s, %(key)s, %(value)s)
ON CONFLICT (workflow_id, key) DO UPDATE SET value = excluded.value, at = {NOW}
"""

APPEND = f"INSERT INTO {STREAM_ITEM} (workflow_id, key, value) VALUES (%(id)s, %(key)s, %(value)s)"

READ = f"""
SELECT asked.id::text, key, after, state, items
FROM json_to_recordset(%(asked)s) asked(id uuid, key text, after bigint),
    LATERAL (SELECT (SELECT state FROM {WORKFLOW} WHERE id = asked.id) AS state, (
        SELECT json_agg(json_build_array(id, value) ORDER BY id) FROM (
            SELECT id, value FROM {{table}}
            WHERE workflow_id = asked.id AND key = asked.key AND id > after
            ORDER BY id LIMIT {STREAM_BATCH}) items) AS items OFFSET 0) found
WHERE items IS NOT NULL OR state IS NULL OR state IN {ENDED}
"""


class Cursor(NamedTuple):
    id: str
    key: str
    after: int = 0


class Reading(NamedTuple):
    # None if there is no such workflow.
    state: str | None
    # Each [id, value] past the cursor. Empty only if the workflow has ended.
    items: list[tuple[int, str]]


def send(id: str, topic: str, value: str, key: str | None) -> tuple[str | None, bool]:
    """Return the workflow's state, and whether it has the message."""
    params = {"id": id, "topic": topic, "value": value, "key": key}
    rows = execute_and_wake(Statement(SEND, params), [CHANGED])
    return rows[0] if rows else (None, False)


def receive(id: str, topic: str) -> str | None:
    rows = db.execute(RECEIVE, {"id": id, "topic": topic}, prepare=True)
    return rows[0][0] if rows else None


def put_back(id: str, topic: str, value: str) -> None:
    db.execute(PUT_BACK, {"id": id, "topic": topic, "value": value})


def set_event(id: str, key: str, value: str) -> None:
    db.execute(SET_EVENT, {"id": id, "key": key, "value": value})
    if key != PROGRESS:
        wake([CHANGED])


def append(id: str, key: str, value: str) -> None:
    """Add to a stream. Writers take turns, or a reader could pass an item that commits late."""
    db.execute(
        "SELECT pg_advisory_xact_lock(hashtext(%(id)s), hashtext(%(key)s))", {"id": id, "key": key}
    )
    db.execute(APPEND, {"id": id, "key": key, "value": value})


def events(cursors: Collection[Cursor]) -> dict[Cursor, Reading]:
    """The events that are set, or never will be."""
    return _read(EVENT, cursors)


def streams(cursors: Collection[Cursor]) -> dict[Cursor, Reading]:
    """The streams that have more items, or never will."""
    return _read(STREAM_ITEM, cursors)


def _read(table: str, cursors: Collection[Cursor]) -> dict[Cursor, Reading]:
    asked = to_json([cursor._asdict() for cursor in cursors])
    rows = db.execute(READ.format(table=table), {"asked": asked}, prepare=True)
    return {Cursor(*row[:3]): Reading(row[3], row[4] or []) for row in rows}
