"""Running a failed or cancelled workflow again."""

from collections.abc import Collection

from . import db, tickets
from .cancel import apply_cancels
from .sql import NEXT_POSITION, NOW, REQUEST, WORKFLOW, any_of, to_json
from .status import STATE
from .wake import wake

BEING_CANCELLED = f"""
SELECT workflow_id::text FROM {REQUEST} asked
WHERE kind = 'cancel' AND workflow_id = {any_of("ids")}
    AND (SELECT worker_id IS NULL FROM {WORKFLOW} WHERE id = asked.workflow_id)
"""

# They join the back of the line in the order that they had. Only a workflow that halted its line
# still holds the turn, and it keeps its place. A cancel that came first must not be applied after
# this, so while there is one, it changes nothing and returns those in place of the queues.
RETRY = f"""
WITH asked AS MATERIALIZED ({BEING_CANCELLED}),
placed AS MATERIALIZED (
    SELECT id, CASE WHEN holds_turn THEN position ELSE {NEXT_POSITION} END AS position FROM (
        SELECT id, holds_turn, position FROM {WORKFLOW} w
        WHERE id = {any_of("ids")} AND {STATE} IN ('failed', 'cancelled')
            AND NOT EXISTS (TABLE asked)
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
SELECT queue, NULL FROM retried UNION ALL SELECT NULL, workflow_id FROM asked
"""


def retry(ids: Collection[str]) -> int:
    """Enqueue the failed and cancelled workflows among these, and return how many there are."""
    params = {"ids": to_json([*ids])}
    while True:
        rows = db.execute(RETRY, params, prepare=True)
        if not (asked := [id for _, id in rows if id]):
            wake({queue for queue, _ in rows})
            return len(rows)
        apply_cancels(asked, wait=True)
