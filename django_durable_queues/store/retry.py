"""Running a failed or cancelled workflow again."""

from collections.abc import Collection

from ..models import WorkflowStatus
from . import db, tickets
from .cancel import apply_cancels
from .db import NEXT_POSITION, NOW, WORKFLOW
from .status import STATE
from .wake import wake

# They join the back of the line in the order that they had. Only a workflow that halted its line
# still holds the turn, and it keeps its place.
RETRY = f"""
WITH placed AS MATERIALIZED (
    SELECT id, CASE WHEN holds_turn THEN position ELSE {NEXT_POSITION} END AS position FROM (
        SELECT id, holds_turn, position FROM {WORKFLOW} w
        WHERE id = ANY(%(ids)s::uuid[]) AND {STATE} IN ('failed', 'cancelled')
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
    with db.atomic():
        # A cancel that came first must not be applied after this.
        idle = WorkflowStatus.objects.filter(id__in=ids, worker=None, requests__kind="cancel")
        if asked := list(idle.values_list("id", flat=True)):
            apply_cancels(asked, wait=True)
        queues = [queue for (queue,) in db.execute(RETRY, {"ids": list(ids)})]
        wake(set(queues))
    return len(queues)
