"""Deleting what is past `RETENTION`."""

from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now

from .. import conf
from ..models import Failure, Request, WorkflowStatus
from . import db

BATCH = 2000


def prune() -> int:
    """Delete one batch of old succeeded and cancelled workflows, and return its size."""
    retention = conf.get().retention
    if retention is None:
        return 0
    old = WorkflowStatus.objects.filter(
        state__in=["succeeded", "cancelled"], finished_at__lt=Now() - timedelta(seconds=retention)
    )
    return delete(old.order_by("finished_at"))


def delete(ended: QuerySet[WorkflowStatus]) -> int:
    """Delete one batch of ended workflows, with all that belongs to them."""
    with db.atomic():
        ids = list(ended.select_for_update(skip_locked=True).values_list("id", flat=True)[:BATCH])
        for model in (Failure, Request, WorkflowStatus) if ids else ():
            column = "id" if model is WorkflowStatus else "workflow_id"
            sql = f"DELETE FROM {model._meta.db_table} WHERE {column} = ANY(%(ids)s)"
            db.execute(sql, {"ids": ids})
    return len(ids)
