"""One workflow for each kind of limit."""

import os
import time

from django.utils import timezone

from django_durable_queues import WorkflowQueue, current, workflow
from testproject.shop.models import Run

heavy = WorkflowQueue("heavy_tasks", worker_concurrency=5)
limited = WorkflowQueue("limited_tasks", concurrency=10)
serial = WorkflowQueue("sequential_queue", concurrency=1)


@workflow(queue=heavy)
def render_report(number: int) -> None:
    """Needs much memory, so each process runs at most 5."""
    _work(heavy, f"report {number}", seconds=0.6)


@workflow(queue=limited)
def call_supplier(number: int) -> None:
    """The supplier allows 10 calls at once, wherever they come from."""
    _work(limited, f"supplier call {number}", seconds=0.4)


@workflow(queue=serial)
def process_event(event: str) -> None:
    """Each event builds on the one before, so they run one at a time and in order."""
    _work(serial, event, seconds=0.1)


def _work(queue: WorkflowQueue, subject: str, seconds: float) -> None:
    """Stand in for real work, and record when and where it ran."""
    run = Run.objects.create(
        workflow_id=current().id, queue=queue.name, subject=subject, pid=os.getpid()
    )
    time.sleep(seconds)
    run.ended_at = timezone.now()
    run.save(update_fields=["ended_at"])
