"""Acting on every workflow that a queryset matches, in one short transaction for each batch.

Each action is a generator, which yields its progress after each batch and may be abandoned there.
It takes what matched when it began, in the order of the line, and at most `limit` of those.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast, Now

from ..models import ENDED, WorkflowStatus
from . import cancel as cancelling
from . import db, prune
from . import retry as retrying
from .planner import by_index
from .promote import promote
from .wake import SURVEY, wake

BATCH = 1000

Workflows: TypeAlias = QuerySet[WorkflowStatus]


class Progress(NamedTuple):
    # How many the action applies to, how many of those it has come to, and how many it changed.
    total: int = 0
    seen: int = 0
    changed: int = 0


def retry(workflows: Workflows, limit: int | None = None) -> Iterator[Progress]:
    """Enqueue the failed and cancelled ones again."""
    ended = workflows.filter(state__in=["failed", "cancelled"])
    return in_batches(ended, lambda batch: retrying.retry(_ids(batch)), limit)


def cancel(
    workflows: Workflows, limit: int | None = None, children: bool = True
) -> Iterator[Progress]:
    """Cancel those that have not ended, and those that halt a line."""
    unfinished = workflows.filter(cancelling.CANCELLABLE, cancelling=False)
    return in_batches(unfinished, lambda batch: cancelling.cancel(_ids(batch), children), limit)


def run_now(workflows: Workflows, limit: int | None = None) -> Iterator[Progress]:
    """Put the delayed ones in line. The queue's limits still apply to them."""
    return in_batches(workflows.filter(state="delayed"), _make_due, limit)


def delete(workflows: Workflows, limit: int | None = None) -> Iterator[Progress]:
    """Delete the ended ones, but none that halts a line or that another workflow still needs."""
    return in_batches(workflows.filter(state__in=ENDED, holds_turn=False), _delete, limit)


def complete(action: Iterator[Progress]) -> Progress:
    """Run an action to its end."""
    return max(action)


def in_batches(
    workflows: Workflows, act: Callable[[Workflows], int], limit: int | None = None
) -> Iterator[Progress]:
    # Read once, or a workflow that fails again as fast as it is retried would never let it end.
    with by_index():
        ids = _ids(workflows.order_by("rank")[:limit])
    yield Progress(len(ids))
    changed = 0
    for start in range(0, len(ids), BATCH):
        batch = ids[start : start + BATCH]
        changed += act(workflows.filter(id__in=batch).order_by("rank"))
        yield Progress(len(ids), start + len(batch), changed)


def _ids(workflows: Workflows) -> list[str]:
    return list(workflows.values_list(Cast("id", TextField()), flat=True))


def _make_due(delayed: Workflows) -> int:
    with db.atomic():
        ids = _ids(delayed.select_for_update(skip_locked=True, no_key=True, of=["self"]))
        count = WorkflowStatus.objects.filter(id__in=ids).update(due_at=Now())
        wake([SURVEY, *(queue for (queue,) in db.execute(*promote()))])
    return count


def _delete(ended: Workflows) -> int:
    unneeded = prune.unneeded(ended)
    with by_index():
        # Deleting a failed parent frees its children.
        return sum(iter(lambda: prune.delete(unneeded), 0))
