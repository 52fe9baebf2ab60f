"""Running workflows inside a test: on its own connection, with no worker and no waiting."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.utils import timezone

from .. import arguments
from ..api import registry
from ..api.handles import Handle
from ..api.queues import WorkflowQueue, queue_name
from ..api.workflows import Workflow
from ..models import WorkflowStatus
from ..quantities import Duration, to_moment, to_seconds
from ..store import clock, testing
from .autocommit import autocommit
from .worker import InlineWorker

__all__ = [
    "Enqueued",
    "aadvance",
    "advance",
    "aenqueued",
    "arun_until_idle",
    "enqueued",
    "run_until_idle",
]

Queues = WorkflowQueue | str | Iterable[WorkflowQueue | str] | None


def run_until_idle(queues: Queues = None, raise_errors: bool = True, replay: bool = False) -> int:
    """Run workflows, one at a time, until none can start. Return how many different ones ran.

    With `raise_errors`, the first workflow that fails for good raises its error here. With
    `replay`, each is interrupted after every step, and fails if it then takes another path.
    """
    if queues is not None:
        given = [queues] if isinstance(queues, str) or not isinstance(queues, Iterable) else queues
        queues = [queue_name(queue) for queue in given]
        for name in queues:
            registry.get_limits(name)
    ran = set()
    with autocommit():
        for execution, state in InlineWorker(replay).work(queues):
            ran.add(execution.id)
            error = execution.error
            if error and (
                isinstance(error, KeyboardInterrupt) or (raise_errors and state == "failed")
            ):
                error.add_note(f"Raised by the workflow {execution.claimed.name} {execution.id}.")
                raise error
    return len(ran)


async def arun_until_idle(
    queues: Queues = None, raise_errors: bool = True, replay: bool = False
) -> int:
    return await sync_to_async(run_until_idle)(queues, raise_errors, replay)


def advance(duration: Duration | datetime) -> datetime:
    """Move the queues' clock on, by a duration or to a time, and return what it then reads.

    What has become due is enqueued, and nothing is run. The clock goes back after the test.
    """
    moment = to_moment(duration, "advance()'s argument")
    with autocommit():
        worker = InlineWorker()
        if isinstance(moment, datetime):
            testing.advance(max(moment.timestamp() - clock.now().timestamp(), 0))
        else:
            testing.advance(to_seconds(moment, "advance()'s argument"))
        worker.catch_up(ticks=True)
        now = clock.now().astimezone(UTC)
    return now if settings.USE_TZ else timezone.make_naive(now, timezone.get_default_timezone())


async def aadvance(duration: Duration | datetime) -> datetime:
    return await sync_to_async(advance)(duration)


@dataclass(frozen=True)
class Enqueued:
    """A call that is waiting to run, with its arguments as a worker would read them."""

    id: str
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    queue: str
    priority: int
    due_at: datetime | None

    @property
    def handle(self) -> Handle[Any]:
        return Handle(self.id)


def enqueued(workflow: object = None) -> list[Enqueued]:
    """The enqueued and delayed calls of a workflow, task or name, or of all, oldest first."""
    rows = WorkflowStatus.objects.filter(state__in=["enqueued", "delayed"]).order_by("position")
    if workflow is not None:
        rows = rows.filter(name__in=_names(workflow))
    calls = []
    for row in rows:
        # A cancel inside a transaction has not changed the row yet.
        if Handle(id := str(row.id)).status() != "cancelled":
            args, kwargs = arguments.decode(row.arguments)
            calls.append(
                Enqueued(id, row.name, tuple(args), kwargs, row.queue, row.priority, row.due_at)
            )
    return calls


async def aenqueued(workflow: object = None) -> list[Enqueued]:
    return await sync_to_async(enqueued)(workflow)


def _names(workflow: Any) -> list[str]:
    if isinstance(name := getattr(workflow, "module_path", workflow), str):
        return [name]
    if not isinstance(workflow, Workflow):
        raise TypeError(f"enqueued() takes a workflow, a task or a name, not {workflow!r:.80}.")
    return list(workflow.names)
