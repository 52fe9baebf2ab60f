"""The load page, which stands where the list of queues would."""

from functools import partial
from typing import Any, NamedTuple

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from ..api import registry
from ..models import Queue, Worker, WorkflowStatus
from ..store import load
from ..store.load import Count, Load
from . import display
from .base import ReadOnlyAdmin


class Cell(NamedTuple):
    text: str
    url: str | None = None
    zero: bool = False


@admin.register(Queue)
class QueueAdmin(ReadOnlyAdmin):
    fields = ("name", "limits")

    @admin.display(description=_("limits"))
    def limits(self, queue: Queue) -> str:
        return display.limits(queue.limits)

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        # Left for the template to call, so that a refused request reads nothing.
        context = {"title": _("Queue load"), "read_load": partial(self.read_load, request)}
        return super().changelist_view(request, context | (extra_context or {}))

    def read_load(self, request: HttpRequest) -> dict[str, Any]:
        registry.discover()
        loads = load.read(registry.queues).values()
        return {
            "rows": [self._row(request, one) for one in loads],
            "unserved": [one.queue.name for one in loads if one.unserved],
            "estimated": any(not count.exact for one in loads for count in _by_state(one).values()),
        }

    def _row(self, request: HttpRequest, load: Load) -> dict[str, Any]:
        name = load.queue.name

        def url(model: type[Worker | WorkflowStatus], **filters: str) -> str | None:
            allowed = self.may_view(request, model)
            return self.list_url(model, queue=name, **filters) if allowed else None

        def cell(count: Count, url: str | None) -> Cell:
            return Cell(display.count(count), url if count.value else None, not count.value)

        return {
            "load": load,
            "name": Cell(name, url(WorkflowStatus)),
            "limits": display.limits(load.queue.limits),
            "oldest_wait": None if load.oldest_wait is None else display.duration(load.oldest_wait),
            "workers": cell(Count(load.workers), url(Worker)),
            **{s: cell(n, url(WorkflowStatus, state=s)) for s, n in _by_state(load).items()},
        }


def _by_state(load: Load) -> dict[str, Count]:
    return {
        "running": Count(load.running),
        "enqueued": load.enqueued,
        "delayed": load.delayed,
        "waiting": load.waiting,
        "failed": load.failed,
    }
