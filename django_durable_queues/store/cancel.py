"""Cancelling: a request in the caller's transaction, applied once that has committed."""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef, Q

from ..models import ENDED, Request, WorkflowStatus
from . import db
from .finish import Outcome, finish
from .wake import SURVEY, wake

BATCH = 1000

# A failed workflow that halts its line is cancelled to let the line go on.
CANCELLABLE = ~Q(state__in=ENDED) | Q(holds_turn=True)
REQUESTED = Exists(Request.objects.filter(workflow=OuterRef("id"), kind="cancel"))


def cancel(ids: Collection[str]) -> int:
    """Cancel the workflows among these that have not ended, and return how many there are."""
    found = list(
        WorkflowStatus.objects.filter(CANCELLABLE, id__in=ids).values_list("id", flat=True)
    )
    if found:
        Request.objects.bulk_create(Request(workflow_id=id, kind="cancel") for id in found)
        db.after_commit(lambda: apply_cancels(found))
        wake([SURVEY])
    return len(found)


def apply_cancels(ids: Collection[Any] | None = None) -> int:
    """Apply a batch of requests. Rows that are locked are left for a later call."""
    requests = Request.objects.filter(kind="cancel")
    if ids is not None:
        requests = requests.filter(workflow__in=ids)
    with db.atomic():
        asked = dict(
            requests.select_for_update(skip_locked=True).values_list("id", "workflow")[:BATCH]
        )
        workflows = WorkflowStatus.objects.filter(id__in=asked.values())
        locked = list(
            workflows.select_for_update(skip_locked=True, no_key=True).values_list("id", flat=True)
        )
        targets = WorkflowStatus.objects.filter(CANCELLABLE, id__in=locked)
        # A running body keeps its slot until it stops. Its outcome then becomes `cancelled`.
        targets.filter(worker__isnull=False).update(cancelling=True)
        idle: list[Outcome] = [
            {"id": str(id), "claim": claim, "state": "cancelled"}
            for id, claim in targets.filter(worker=None).values_list("id", "claim")
        ]
        if idle:
            db.execute(*finish(None, idle))
        busy = set(workflows.values_list("id", flat=True)).difference(locked)
        done = [request for request, workflow in asked.items() if workflow not in busy]
        Request.objects.filter(id__in=done).delete()
        if done:
            wake([SURVEY])
    return len(done)
