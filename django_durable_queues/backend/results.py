"""A workflow's row as a `TaskResult`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any
from uuid import UUID

from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError

from .. import arguments, values
from ..api.functions import dotted_path
from ..exceptions import WorkflowCancelled, WorkflowFailed
from ..models import Failure
from ..store.reports.summary import Summary, summary

STATUSES = {
    "enqueued": TaskResultStatus.READY,
    "delayed": TaskResultStatus.READY,
    "running": TaskResultStatus.RUNNING,
    "waiting": TaskResultStatus.RUNNING,
    "succeeded": TaskResultStatus.SUCCESSFUL,
    "failed": TaskResultStatus.FAILED,
    "cancelled": TaskResultStatus.FAILED,
}


def update(frozen: object, **changes: object) -> None:
    for name, value in changes.items():
        object.__setattr__(frozen, name, value)


def plain(data: Any) -> Any:
    """Django lets subclasses pass as JSON data, such as a StrEnum's member. Store their values."""
    match data:
        case dict():
            return {plain(key): plain(item) for key, item in data.items()}
        case list():
            return [plain(item) for item in data]
        case str():
            return str.__str__(data)
        case int() if not isinstance(data, bool):
            return int.__int__(data)
        case float():
            return float.__float__(data)
    return data


def brief(
    task: Task[..., Any],
    id: str,
    status: TaskResultStatus,
    backend: str,
    args: Any = (),
    kwargs: Any = None,
) -> TaskResult[..., Any]:
    """A result with no history. Django turns the arguments into JSON data, or refuses them."""
    return TaskResult(
        task=task,
        id=id,
        status=status,
        enqueued_at=None,
        started_at=None,
        finished_at=None,
        last_attempted_at=None,
        args=args,
        kwargs=kwargs or {},
        backend=backend,
        errors=[],
        worker_ids=[],
    )


def read(
    id: str, backend: str, find: Callable[[str], Task[..., Any] | None]
) -> TaskResult[..., Any] | None:
    """None unless there is such a workflow, and `find` knows its name as a task's."""
    row = summary(id)
    if row is None or (declared := find(row.name)) is None:
        return None
    has_failed = row.attempt > 1 or row.claim > 1 or row.state in ("failed", "cancelled")
    failures = list(Failure.objects.filter(workflow=UUID(id)).order_by("id")) if has_failed else []
    errors = [_error(failure) for failure in failures]
    if row.state == "cancelled":
        path = dotted_path(WorkflowCancelled)
        errors.append(TaskError(exception_class_path=path, traceback="The task was cancelled."))
    task = _as_enqueued(declared, row, backend)
    result = brief(task, id, STATUSES[row.state], backend)
    args, kwargs = arguments.decode(row.arguments)
    update(
        result,
        args=args,
        kwargs=kwargs,
        enqueued_at=row.created_at,
        started_at=row.first_started_at or row.started_at,
        last_attempted_at=row.started_at,
        finished_at=row.finished_at,
        errors=errors,
        worker_ids=_worker_ids(row, failures),
        _return_value=row.result and values.decode(row.result),
    )
    return result


def _as_enqueued(declared: Task[..., Any], row: Summary, backend: str) -> Task[..., Any]:
    """Not by `using`, which would refuse a queue that the settings have since dropped."""
    task = object.__new__(type(declared))
    update(task, **{field.name: getattr(declared, field.name) for field in fields(declared)})
    # A retry or a wait sets a new due time.
    unchanged = row.claim == 0 or (
        row.claim == 1 and row.state in ("running", "succeeded", "failed")
    )
    deferred = unchanged and row.due_at is not None and row.due_at > row.created_at
    run_after = row.due_at if deferred else None
    update(task, queue_name=row.queue, priority=row.priority, backend=backend, run_after=run_after)
    return task


def _error(failure: Failure) -> TaskError:
    """A crash has no exception, so it gets the one that `Handle.result` would raise."""
    return TaskError(
        exception_class_path=failure.error_class or dotted_path(WorkflowFailed),
        traceback=failure.traceback or str(failure),
    )


def _worker_ids(row: Summary, failures: Sequence[Failure]) -> list[str]:
    """One for each attempt that has begun, since Django counts attempts by them."""
    if row.started_at is None:
        return []
    between = row.state in ("enqueued", "delayed") or (
        row.state == "cancelled" and any(each.at > row.started_at for each in failures)
    )
    begun = max(row.attempt - between, 1)
    workers = {failure.attempt: failure.worker for failure in failures}
    return [
        str(workers.get(attempt) or row.worker_id or row.last_worker)
        for attempt in range(1, begun + 1)
    ]
