"""Running a failed or cancelled workflow again."""

from collections.abc import Collection

from . import db, tickets
from .cancel import apply_cancels
from .planner import by_index
from .sql import NEXT_POSITION, NOW, REQUEST, WORKFLOW, any_of, to_json
from .status import STATE
from .wake import wake

BEING_CANCELLED = f"""
SELECT workflow_id::text FROM {REQUEST} asked
WHERE kind = 'cancel' AND workflow_id = {any_of("ids")}
    AND (SELECT worker_id IS NULL FROM {WORKFLOW} WHERE id = asked.workflow_id)
"""

# They join the back of the line in the order that they had. Only a workflow that halted its line
# still holds the turn, and it keeps its place.
RETRY = f"""
WITH placed AS MATERIALIZED (
    SELECT id, CASE WHEN holds_turn THEN position ELSE {NEXT_POSITION} END AS position FROM (
        SELECT id, holds_turn, position FROM {WORKFLOW} w
        WHERE id = {any_of("ids")} AND {STATE} IN ('failed', 'cancelled')
        ORDER BY position FOR NO KEY UPDATE) locked
),
retried AS (
    UPDATE {WORKFLOW}
    SET state = 'enqueued', due_at = {NOW}, finished_at = NULL, retries_used = 0, crashes = 0,
        attempt = attempt + coalesce(started_at >= due_at, false)::int,
        position = ((SELECT jsonb_object_agg(id, position) FROM placed) -> id::text)::bigint,
        dedup_key = NULL, expires_at = NULL
    WHERE id = ANY(ARRAY(SELECT id FROM placed))
    RETURNING queue, partition_key, rank
),
tickets AS ({tickets.issue("retried")})
SELECT queue FROM retried
"""


def retry(ids: Collection[str]) -> int:
    """Enqueue the failed and cancelled workflows among these, and return how many there are."""
    params = {"ids": to_json([*ids])}
    with by_index():
        # A cancel that came first must not be applied after this.
        if asked := db.execute(BEING_CANCELLED, params, prepare=True):
            apply_cancels([id for (id,) in asked], wait=True)
        queues = [queue for (queue,) in db.execute(RETRY, params, prepare=True)]
        wake(set(queues))
    return len(queues)
