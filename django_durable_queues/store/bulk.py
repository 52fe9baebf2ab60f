"""Acting on every workflow that a queryset matches, in one short transaction for each batch.

Each action is a generator, which yields its progress after each batch and may be abandoned there.
It takes what matched when it began, in the order of the line.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from django.db.models import BooleanField, Q, QuerySet, TextField
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Now

from ..models import ENDED, State, WorkflowStatus
from . import cancel as cancelling
from . import db, prune
from . import fork as forking
from . import retry as retrying
from .planner import by_index
from .promote import promote
from .sql import WORKFLOW
from .wake import SURVEY, wake

BATCH = 1000

type Workflows = QuerySet[WorkflowStatus]


class Progress(NamedTuple):
    # How many the action applies to, how many of those it has come to, and how many it changed.
    total: int = 0
    seen: int = 0
    changed: int = 0


class Action(NamedTuple):
    applies: Q
    # Does it to one batch, and returns how many that changed.
    act: Callable[..., int]

    def __call__(self, workflows: Workflows, **options: object) -> Iterator[Progress]:
        return in_batches(workflows.filter(self.applies), partial(self.act, **options))


def complete(action: Iterator[Progress]) -> Progress:
    """Run an action to its end."""
    return max(action)


def in_batches(workflows: Workflows, act: Callable[[Workflows], int]) -> Iterator[Progress]:
    # Read once, or a workflow that fails again as fast as it is retried would never let it end.
    ids = _ids(workflows.order_by("rank"))
    yield Progress(len(ids))
    changed = 0
    for start in range(0, len(ids), BATCH):
        batch = ids[start : start + BATCH]
        changed += act(workflows.filter(among(batch)).order_by("rank"))
        yield Progress(len(ids), start + len(batch), changed)


def among(ids: Collection[str]) -> Q:
    """As `id__in`, which takes longer over each id than PostgreSQL does."""
    return _where(f"{WORKFLOW}.id = ANY(%s::uuid[])", f"{{{','.join(ids)}}}")


def _where(sql: str, *params: str) -> Q:
    return Q(RawSQL(sql, params, BooleanField()))


def _ids(workflows: Workflows) -> list[str]:
    with by_index():
        return list(workflows.values_list(Cast("id", TextField()), flat=True))


def _retry(ended: Workflows) -> int:
    return retrying.retry(_ids(ended))


def _cancel(unfinished: Workflows, children: bool = True) -> int:
    return cancelling.cancel(_ids(unfinished), children)


def _fork(workflows: Workflows, step: str) -> int:
    forked = 0
    for id in _ids(workflows):
        # One that never came to the step is left out.
        with suppress(ValueError):
            forked += bool(forking.fork(id, step))
    return forked


def _make_due(delayed: Workflows) -> int:
    with db.atomic():
        ids = _ids(delayed.select_for_update(skip_locked=True, no_key=True, of=["self"]))
        count = WorkflowStatus.objects.filter(among(ids)).update(due_at=Now())
        wake([SURVEY, *(queue for (queue,) in db.execute(*promote()))])
    return count


def _delete(ended: Workflows) -> int:
    unneeded = prune.unneeded(ended)
    # Deleting a failed parent frees its children.
    return sum(iter(lambda: prune.delete(unneeded), 0))


retry = Action(Q(state__in=["failed", "cancelled"]), _retry)
run_now = Action(Q(state="delayed"), _make_due)
fork = Action(Q(state__in=State.values), _fork)
cancel = Action(_where(cancelling.CANCELLABLE) & Q(cancelling=False), _cancel)
delete = Action(Q(state__in=ENDED, holds_turn=False), _delete)
