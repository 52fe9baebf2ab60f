"""Listing workflows along the indexes that claims need anyway, so that no list reads them all."""

from typing import Any, NamedTuple

from django.db.models import QuerySet

from ..models import WorkflowStatus

# How many rows a filter examines at a time where no index can answer it.
WINDOW = 200_000

Workflows = QuerySet[WorkflowStatus]

ORDERS: dict[str | None, tuple[str, ...]] = {
    # An id starts with the time of its enqueue.
    None: ("-id",),
    "enqueued": ("queue", "name", "rank"),
    "delayed": ("due_at", "position"),
    "waiting": ("due_at", "position"),
    "running": ("started_at", "id"),
    "failed": ("-finished_at", "-id"),
    "succeeded": ("-finished_at", "-id"),
    "cancelled": ("-finished_at", "-id"),
}
DONE = ("succeeded", "cancelled")


class Window(NamedTuple):
    workflows: Workflows
    # The `before` of the next window, or None if this one reaches the oldest row.
    end: Any = None


def window(workflows: Workflows, state: str | None, before: str | None = None) -> Window:
    """Keep a list that may span the whole history to the newest `WINDOW` rows before a point."""
    if state is None:
        column, history = "id", WorkflowStatus.objects.all()
    elif state in DONE:
        column, history = "finished_at", WorkflowStatus.objects.filter(state__in=DONE)
    else:
        return Window(workflows)
    if before:
        older = {f"{column}__lt": before}
        history, workflows = history.filter(**older), workflows.filter(**older)
    edge = list(history.order_by(f"-{column}").values_list(column, flat=True)[WINDOW - 1 :][:2])
    if len(edge) < 2:
        return Window(workflows)
    return Window(workflows.filter(**{f"{column}__gte": edge[0]}), edge[0])
