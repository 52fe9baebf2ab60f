import os
import time

from django.utils import timezone

from django_durable_queues import current
from testproject.shop.models import Run


def work(subject: str, seconds: float = 0, queue: str = "default") -> None:
    """Stand in for real work, and record when and where it ran."""
    run = Run.objects.create(
        workflow_id=current().id, queue=queue, subject=subject, pid=os.getpid()
    )
    time.sleep(seconds)
    run.ended_at = timezone.now()
    run.save(update_fields=["ended_at"])
