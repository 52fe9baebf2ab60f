"""Cancelling: a request in the caller's transaction, applied once that has committed."""

from collections.abc import Collection
from typing import Any

from django.db.models import Q
from django.db.models.functions import Now

from ..models import ENDED, Request, WorkflowStatus
from ..models.workflow import UNSTARTED
from . import db
from .db import REQUEST, WORKFLOW
from .finish import Outcome, finish
from .planner import by_index
from .wake import SURVEY, wake

BATCH = 1000
BATCHES_AT_ONCE = 10

# A failed workflow that halts its line is cancelled to let the line go on.
CANCELLABLE = ~Q(state__in=ENDED) | Q(holds_turn=True)

# Each unfinished child passes it on in turn, under its own lock, so that none misses a new child.
PASS_DOWN = f"""
WITH RECURSIVE family AS (
    SELECT DISTINCT workflow_id AS id, true AS through FROM {REQUEST}
    WHERE id = ANY(%(requests)s::bigint[]) AND children AND workflow_id = ANY(%(ids)s::uuid[])
    UNION ALL
    SELECT child.* FROM family, LATERAL (
        SELECT id, state IN {db.ENDED} FROM {WORKFLOW}
        WHERE parent_id = family.id AND relation = 'child' OFFSET 0) child
    WHERE through
)
INSERT INTO {REQUEST} (workflow_id, kind, children)
SELECT id, 'cancel', true FROM family WHERE NOT through
"""


def cancel(ids: Collection[str], children: bool = True) -> int:
    """Cancel the workflows among these that have not ended, and return how many there are."""
    found = list(
        WorkflowStatus.objects.filter(CANCELLABLE, id__in=ids).values_list("id", flat=True)
    )
    if found:
        Request.objects.bulk_create(
            Request(workflow_id=id, kind="cancel", children=children) for id in found
        )
        db.after_commit(lambda: _apply_now(found))
        wake([SURVEY])
    return len(found)


def expire() -> int:
    """Cancel a batch of the workflows that were not started in time."""
    late = WorkflowStatus.objects.filter(UNSTARTED, expires_at__lte=Now()).order_by("expires_at")
    with db.atomic():
        locked = late.select_for_update(skip_locked=True, no_key=True).values_list("id", flat=True)
        outcomes: list[Outcome] = [
            {"id": str(id), "claim": 0, "state": "cancelled"} for id in locked[:BATCH]
        ]
        if outcomes:
            db.execute(*finish(None, outcomes))
            wake([SURVEY])
    return len(outcomes)


def _apply_now(ids: Collection[Any]) -> None:
    """Apply these requests and those that they pass down. Workers finish what is too many."""
    apply_cancels(ids)
    for _ in range(BATCHES_AT_ONCE):
        if not (Request.objects.filter(kind="cancel").exists() and apply_cancels()):
            break


def apply_cancels(ids: Collection[Any] | None = None, wait: bool = False) -> int:
    """Apply a batch of requests. Unless told to wait, leave locked rows for a later call."""
    requests = Request.objects.filter(kind="cancel")
    if ids is not None:
        requests = requests.filter(workflow__in=ids)
    with by_index():
        asked = dict(
            requests.select_for_update(skip_locked=not wait).values_list("id", "workflow")[:BATCH]
        )
        if not asked:
            return 0
        workflows = WorkflowStatus.objects.filter(id__in=asked.values())
        locked = (
            workflows.select_for_update(skip_locked=not wait, no_key=True)
            .annotate(cancellable=CANCELLABLE)
            .values_list("id", "state", "claim", "worker", "cancellable", named=True)
        )
        # A worker that claims a workflow with such a request ends it, and leaves this to be done.
        parents = [row.id for row in locked if row.cancellable or row.state == "cancelled"]
        db.execute(PASS_DOWN, {"requests": list(asked), "ids": parents})
        # A running body keeps its slot until it stops. Its outcome then becomes `cancelled`.
        running = [row.id for row in locked if row.worker]
        WorkflowStatus.objects.filter(id__in=running).update(cancelling=True)
        idle: list[Outcome] = [
            {"id": str(row.id), "claim": row.claim, "state": "cancelled"}
            for row in locked
            if row.cancellable and not row.worker
        ]
        if idle:
            db.execute(*finish(None, idle))
        # The others are locked by somebody else, or no longer exist.
        others = {*asked.values()} - {row.id for row in locked}
        busy = {*WorkflowStatus.objects.filter(id__in=others).values_list("id", flat=True)}
        done = [request for request, workflow in asked.items() if workflow not in busy]
        Request.objects.filter(id__in=done).delete()
        if done:
            wake([SURVEY])
    return len(done)
