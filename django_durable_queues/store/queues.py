"""Keeping each queue's row in step with the workers that serve it."""

from collections.abc import Collection

from ..limits import Limits
from ..models import Queue, Worker
from .wake import SURVEY, wake


def redeclare(names: Collection[str]) -> None:
    """Recompute these queues' declared limits, in the transaction that changed their workers."""
    Queue.objects.bulk_create([Queue(name=name) for name in sorted(names)], ignore_conflicts=True)
    queues = list(
        Queue.objects.filter(name__in=names).order_by("name").select_for_update(no_key=True)
    )
    # Read under the locks, so that of two workers that start together the second sees the first.
    workers = list(Worker.objects.values_list("queues", "draining"))
    for queue in queues:
        serving = [
            (served[queue.name], draining) for served, draining in workers if queue.name in served
        ]
        if serving:
            queue.declared = Limits.strictest(limits for limits, _ in serving).to_json()
        queue.workers = sum(not draining for _, draining in serving)
        queue.version += 1
    Queue.objects.bulk_update(queues, ["declared", "workers", "version"])
    wake([SURVEY])
