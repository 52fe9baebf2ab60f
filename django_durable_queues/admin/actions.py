"""What can be done to workflows, and how a request does a bounded part of it."""

import time
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

from ..models import ENDED
from ..store import bulk

# One request takes on at most this many, and starts no batch after this many seconds.
PER_REQUEST = 20_000
BUDGET = 2.0


class Action(NamedTuple):
    # Also its address, and the start of its permission's name.
    verb: str
    label: Any
    # The states whose lists offer it.
    states: Collection[str]
    does: bulk.Action
    explanation: Any
    done: Any
    # Whether it is confirmed even for one workflow, and whether that is because it destroys.
    asks: bool = False
    destroys: bool = False
    # Whether it takes a step, as the user typed it.
    takes_step: bool = False
    batch: int = bulk.BATCH

    def on(self, workflows: bulk.Workflows, step: str) -> int:
        """Do it to a batch, and return how many that changed."""
        options = {"step": step} if self.takes_step else {}
        return bulk.complete(self.does(workflows, **options)).changed


ACTIONS = [
    Action(
        "retry",
        _("Retry"),
        ("failed", "cancelled"),
        bulk.retry,
        _("Failed and cancelled workflows are enqueued again, and resume after their last step."),
        ngettext_lazy("Retried %(count)d workflow.", "Retried %(count)d workflows.", "count"),
    ),
    Action(
        "run",
        _("Run now"),
        ("delayed",),
        bulk.run_now,
        _("Delayed workflows join the line at once. The queue's limits still apply."),
        ngettext_lazy(
            "Put %(count)d workflow in line.", "Put %(count)d workflows in line.", "count"
        ),
    ),
    Action(
        "fork",
        _("Fork"),
        ENDED,
        bulk.fork,
        _(
            "A copy is enqueued that keeps the steps before the given one, and runs that one and "
            "all later ones again. The original stays as it is. One without that step is left out."
        ),
        ngettext_lazy("Forked %(count)d workflow.", "Forked %(count)d workflows.", "count"),
        asks=True,
        takes_step=True,
        batch=100,
    ),
    Action(
        "cancel",
        _("Cancel"),
        ("enqueued", "delayed", "running", "waiting"),
        bulk.cancel,
        _(
            "Workflows that have not ended are cancelled, with their children. "
            "A running one keeps its slot until its body has stopped."
        ),
        ngettext_lazy("Cancelled %(count)d workflow.", "Cancelled %(count)d workflows.", "count"),
        asks=True,
        destroys=True,
    ),
    Action(
        "delete",
        _("Delete"),
        ENDED,
        bulk.delete,
        _(
            "Ended workflows are deleted for good, with their steps, errors and messages. "
            "One that halts a line, or that another workflow still needs, is kept."
        ),
        ngettext_lazy("Deleted %(count)d workflow.", "Deleted %(count)d workflows.", "count"),
        asks=True,
        destroys=True,
    ),
]


def advance(
    action: Action, rows: bulk.Workflows, step: str, began: datetime, after: int | None
) -> tuple[int | None, int, int]:
    """Act on the next in line. Return the rank reached, if more may follow, and the two counts."""
    # What was enqueued or ended after the user was asked is not what the user agreed to.
    rows = rows.filter(created_at__lte=began).exclude(finished_at__gt=began)
    ahead = rows if after is None else rows.filter(rank__gt=after)
    ranks = list(ahead.order_by("rank").values_list("id", "rank")[:PER_REQUEST])
    deadline = time.monotonic() + BUDGET
    seen = changed = 0
    while seen < len(ranks) and not (seen and time.monotonic() > deadline):
        ids = [id for id, _rank in ranks[seen : seen + action.batch]]
        changed += action.on(rows.filter(id__in=ids), step)
        seen += len(ids)
    finished = seen == len(ranks) < PER_REQUEST
    return None if finished else ranks[seen - 1][1], seen, changed
