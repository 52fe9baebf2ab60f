"""Reading what became of workflows."""

from collections.abc import Collection
from typing import NamedTuple

from . import db
from .sql import ENDED, FAILURE, NOW, REQUEST, WORKFLOW

# A cancel or an expiry counts at once, though the row is changed a little later.
STATE = f"""CASE
    WHEN (state IN ('enqueued', 'delayed', 'waiting') OR state = 'failed' AND holds_turn)
        AND EXISTS (SELECT FROM {REQUEST} WHERE workflow_id = w.id AND kind = 'cancel')
        OR claim = 0 AND expires_at <= {NOW}
    THEN 'cancelled' ELSE state END"""

ENDINGS = f"""
SELECT asked.id::text, state, result, error
FROM unnest(string_to_array(%(ids)s, ',')::uuid[]) asked(id) LEFT JOIN LATERAL (
    SELECT {STATE} AS state, result, finished_at, CASE WHEN state = 'failed' THEN (
        SELECT ARRAY[error_type, message, traceback] FROM {FAILURE}
        WHERE workflow_id = w.id ORDER BY id + 0 DESC LIMIT 1) END AS error
    FROM {WORKFLOW} w WHERE id = asked.id LIMIT 1) found ON true
WHERE state IS NULL OR state IN {ENDED}
ORDER BY finished_at
"""


class Ending(NamedTuple):
    # None if there is no such workflow.
    state: str | None
    result: str | None
    error: list[str] | None


def state_of(id: str) -> str | None:
    rows = db.execute(
        f"SELECT {STATE} FROM {WORKFLOW} w WHERE id = %(id)s", {"id": id}, prepare=True
    )
    return rows[0][0] if rows else None


def endings(ids: Collection[str]) -> dict[str, Ending]:
    """The workflows among these that have ended, earliest first, or that do not exist."""
    rows = db.execute(ENDINGS, {"ids": ",".join(ids)}, prepare=True)
    return {id: Ending(*rest) for id, *rest in rows}
