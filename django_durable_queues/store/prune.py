"""Deleting what is past `RETENTION`."""

from datetime import timedelta

from django.db.models import BooleanField, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Now

from .. import conf
from ..models import Event, Failure, Message, Step, StreamItem, Wait, WorkflowStatus
from . import db
from .db import WORKFLOW

BATCH = 2000
BELONGINGS = (Failure, Step, Wait, Message, Event, StreamItem)

# A failed or cancelled workflow may be retried, and would then read these results again. Watchers
# can form a circle, so a cancelled one keeps only its children.
NEEDED = f"""
(SELECT true FROM {WORKFLOW} other
 WHERE other.id = ANY({WORKFLOW}.watchers || CASE {WORKFLOW}.relation
     WHEN 'child' THEN {WORKFLOW}.parent_id END)
   AND other.state || '' <> 'succeeded'
   AND (other.state <> 'cancelled' OR other.id = {WORKFLOW}.parent_id) LIMIT 1) IS NOT NULL
OR (SELECT true FROM {WORKFLOW} other
    WHERE other.parent_id = {WORKFLOW}.id AND other.state || '' NOT IN {db.ENDED}
    LIMIT 1) IS NOT NULL
"""


def _deleting(table: str, where: str) -> str:
    return f"""
    WITH deleted AS (
        DELETE FROM {table} WHERE id = ANY(ARRAY(
            SELECT id FROM {table} WHERE {where} LIMIT {BATCH} FOR UPDATE SKIP LOCKED))
        RETURNING id)
    SELECT count(*) FROM deleted"""


OLD_STARTS = _deleting(db.START, f"expires_at < {db.NOW}")
# A queue that is partitioned again is given its tickets afresh.
IDLE_TICKETS = _deleting(
    db.TICKET, f"queue = ANY(ARRAY(SELECT name FROM {db.QUEUE} WHERE NOT declared ? 'partitioned'))"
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
    with db.atomic():
        locked = ended.select_for_update(skip_locked=True, of=["self"])
        ids = list(locked.values_list("id", flat=True)[:BATCH])
        for model in (*BELONGINGS, WorkflowStatus) if ids else ():
            column = "id" if model is WorkflowStatus else "workflow_id"
            sql = f"DELETE FROM {model._meta.db_table} WHERE {column} = ANY(%(ids)s)"
            db.execute(sql, {"ids": ids})
    return len(ids)
