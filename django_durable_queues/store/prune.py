"""Deleting what is past `RETENTION`."""

from datetime import timedelta

from django.db.models import BooleanField, QuerySet, TextField
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Now

from .. import conf
from ..models import WorkflowStatus
from . import db
from .planner import by_index
from .sql import (
    ENDED,
    EVENT,
    FAILURE,
    MESSAGE,
    NOW,
    QUEUE,
    START,
    STEP,
    STREAM_ITEM,
    TICKET,
    WAIT,
    WORKFLOW,
    any_of,
    to_json,
)

BATCH = 2000
BELONGINGS = (FAILURE, STEP, WAIT, MESSAGE, EVENT, STREAM_ITEM)

# A failed or cancelled workflow may be retried, and would then read these results again. Watchers
# can form a circle, so a cancelled one keeps only its children.
NEEDED = f"""
(SELECT true FROM {WORKFLOW} other
 WHERE other.id = ANY({WORKFLOW}.watchers || CASE {WORKFLOW}.relation
     WHEN 'child' THEN {WORKFLOW}.parent_id END)
   AND other.state || '' <> 'succeeded'
   AND (other.state <> 'cancelled' OR other.id = {WORKFLOW}.parent_id) LIMIT 1) IS NOT NULL
OR (SELECT true FROM {WORKFLOW} other
    WHERE other.parent_id = {WORKFLOW}.id AND other.state || '' NOT IN {ENDED}
    LIMIT 1) IS NOT NULL
"""

_OWN_ROWS = ", ".join(
    f"{table}_rows AS (DELETE FROM {table} WHERE workflow_id = {any_of('ids')})"
    for table in BELONGINGS
)
DELETE = f"WITH {_OWN_ROWS} DELETE FROM {WORKFLOW} WHERE id = {any_of('ids')}"


def _deleting(table: str, where: str) -> str:
    return f"""
    WITH deleted AS (
        DELETE FROM {table} WHERE id = ANY(ARRAY(
            SELECT id FROM {table} WHERE {where} LIMIT {BATCH} FOR UPDATE SKIP LOCKED))
        RETURNING id)
    SELECT count(*) FROM deleted"""


OLD_STARTS = _deleting(START, f"expires_at < {NOW}")
# A queue that is partitioned again is given its tickets afresh.
IDLE_TICKETS = _deleting(
    TICKET, f"queue = ANY(ARRAY(SELECT name FROM {QUEUE} WHERE NOT declared ? 'partitioned'))"
)


def prune() -> int:
    """Delete one batch of old succeeded and cancelled workflows, and return its size."""
    retention = conf.get().retention
    return 0 if retention is None else delete(unneeded(past(retention)).order_by("finished_at"))


def past(retention: float) -> QuerySet[WorkflowStatus]:
    return WorkflowStatus.objects.filter(
        state__in=["succeeded", "cancelled"], finished_at__lt=Now() - timedelta(seconds=retention)
    )


def unneeded(ended: QuerySet[WorkflowStatus]) -> QuerySet[WorkflowStatus]:
    return ended.exclude(RawSQL(NEEDED, (), BooleanField()))


def prune_controls() -> bool:
    """Delete a batch of the starts and tickets that no limit needs. True if there may be more."""
    return any(db.execute(sql)[0][0] == BATCH for sql in (OLD_STARTS, IDLE_TICKETS))


def delete(ended: QuerySet[WorkflowStatus]) -> int:
    """Delete one batch of ended workflows, with all that belongs to them."""
    with by_index():
        locked = ended.select_for_update(skip_locked=True, of=["self"])
        if ids := list(locked.values_list(Cast("id", TextField()), flat=True)[:BATCH]):
            db.execute(DELETE, {"ids": to_json(ids)}, prepare=True)
    return len(ids)
