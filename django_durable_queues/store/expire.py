"""Cancelling the workflows that were not started in time."""

from django.db.models.functions import Now

from ..models import WorkflowStatus
from ..models.workflow import UNSTARTED
from . import db
from .finish import Outcome, finish
from .wake import SURVEY, wake

BATCH = 1000


def expire() -> int:
    """Cancel a batch of them, and return its size."""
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
