"""Moving workflows whose time has come into the line."""

from . import tickets
from .sql import NEXT_POSITION, NOW, WORKFLOW, Statement

BATCH = 1000

# One caller at a time, so that positions follow due times. A workflow that has never started
# joins the back of the line, and one that has keeps its place.
PROMOTE = f"""
WITH due AS MATERIALIZED (
    SELECT id, CASE WHEN claim = 0 THEN {NEXT_POSITION} ELSE position END AS position FROM (
        SELECT id, claim, position FROM {WORKFLOW}
        WHERE state IN ('delayed', 'waiting') AND due_at <= {NOW}
          AND (SELECT pg_try_advisory_xact_lock('{WORKFLOW}'::regclass::int, 0))
        ORDER BY due_at, position LIMIT {BATCH} FOR NO KEY UPDATE SKIP LOCKED) locked
),
promoted AS (
    UPDATE {WORKFLOW} SET state = 'enqueued',
        position = ((SELECT jsonb_object_agg(id, position) FROM due) -> id::text)::bigint
    WHERE id = ANY(ARRAY(SELECT id FROM due))
    RETURNING queue, partition_key, rank
),
tickets AS ({tickets.issue("promoted")})
SELECT DISTINCT queue FROM promoted
"""


def promote() -> Statement:
    """Enqueue a batch of due workflows, and return their queues."""
    return Statement(PROMOTE, {})
