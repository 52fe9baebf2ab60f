"""The load page, which stands where the list of queues would, and each queue's page."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import timezone
from django.utils.translation import gettext as _

from ..api import registry
from ..limits import COUNTS, RATES, Limits, Rate
from ..models import Queue, Worker, WorkflowStatus
from ..parsing import parse_count, parse_rates, parse_time
from ..quantities import to_moment
from ..store import queues
from ..store.reports import details, load
from ..text import printable
from . import charts, display
from .base import Link, ReadOnlyAdmin
from .load import Overview, limit_value, usage

MAX_HOLDERS = 20


class NoList(ChangeList):
    """The load is not a page of rows, and its address has no filters."""

    def get_filters_params(self, params: dict[str, Any] | None = None) -> dict[str, Any]:
        return {}

    def get_results(self, request: HttpRequest) -> None:
        self.result_list, self.result_count = [], 0


@admin.register(Queue)
class QueueAdmin(ReadOnlyAdmin):
    fields = ("name",)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.action_route("pause", "pause", self.pause),
            self.action_route("resume", "pause", self.resume),
            self.action_route("override", "override", self.override),
            self.action_route("restore", "override", self.restore),
            *super().get_urls(),
        ]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return NoList

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        context: dict[str, Any] = {"title": _("Queue load")}
        if self.has_view_permission(request):
            loads = [each for each in _read().values() if not each.retired]
            context |= {
                "overview": Overview(self, request, loads),
                "history": charts.draw(request),
                "may_pause": self.may(request, "pause"),
            }
        return super().changelist_view(request, context | (extra_context or {}))

    def find(self, request: HttpRequest, key: str) -> Any:
        """A queue has no row until a worker serves it or an operator changes it."""
        if found := _read().get(key):
            found.queue.load = found  # type: ignore[attr-defined]
            return found.queue
        return None

    def describe(self, request: HttpRequest, queue: Any) -> dict[str, Any]:
        overview = Overview(self, request, [queue.load])
        context = {
            "overview": overview,
            "row": overview.row(queue.load),
            "totals": overview.totals(queue=queue.name),
            "history": charts.draw(request, queue.name),
            "limits": _limits(queue),
            "may_pause": self.may(request, "pause"),
            "may_override": self.may(request, "override"),
            "override_url": self.url(Queue, "override", queue.name),
            "restore_url": self.url(Queue, "restore", queue.name),
        }
        if self.may_view(request, WorkflowStatus):
            context |= self._work(request, queue.load)
        return context

    def _work(self, request: HttpRequest, load: load.Load) -> dict[str, Any]:
        name, now = load.queue.name, details.now()

        def entry(row: WorkflowStatus, since: Any) -> dict[str, Any]:
            return {
                "link": Link(display.workflow(row), self.detail_url(WorkflowStatus, row.id)),
                "key": display.line(row.partition_key, 60),
                "priority": row.priority,
                "duration": display.duration(now - (since or now)),
                "worker": row.worker_id
                and self.link(request, Worker, row.worker_id, workers.get(row.worker_id, "-")),
            }

        def listed(**filters: str) -> str:
            return self.list_url(WorkflowStatus, queue=name, **filters)

        running = details.brief().filter(state="running", queue=name).order_by("started_at")
        holders = list(running[:MAX_HOLDERS])
        workers = Worker.objects.only("host", "pid").in_bulk({row.worker_id for row in holders})
        line = details.next_in_line(name)
        keyed = load.queue.limits.partitioned
        return {
            "shows_work": True,
            "keyed": keyed,
            "why": self.why(line[0].id) if line else None,
            "holders": [entry(row, row.started_at) for row in holders],
            "all_holders": listed(state="running") if load.running > MAX_HOLDERS else None,
            "line": [entry(row, row.due_at) for row in line],
            "whole_line": listed(state="enqueued") if load.enqueued.value > len(line) else None,
            "keys": [
                (
                    Link(
                        display.line(each.key, 60) or "-",
                        listed(key=each.key, state="enqueued" if each.backlog.value else "running"),
                    ),
                    display.number(each.running),
                    display.count(each.backlog),
                    "-" if each.wait is None else display.seconds(each.wait),
                )
                for each in (details.busiest_keys(name, load.enqueued.value) if keyed else ())
            ],
            "run_times": [
                (
                    Link(display.dotted(each.name), listed(name=each.name, state="succeeded")),
                    display.number(each.runs),
                    *map(display.seconds, each.percentiles),
                )
                for each in details.run_times(name)
            ],
        }

    def pause(self, request: HttpRequest, queue: Queue) -> None:
        text = request.POST.get("until", "").strip()
        try:
            until = parse_time(text, ahead=True) if text else None
            if until and until <= timezone.now():
                raise ValueError(_("“%(time)s” is in the past.") % {"time": text})
        except ValueError as error:
            return self._refuse(request, _("Pause until"), error)
        queues.pause(queue.name, _declared(queue), until and to_moment(until, "until"))
        message = _("Paused “%(queue)s” until %(time)s.") if until else _("Paused “%(queue)s”.")
        time = until and display.moment(until)
        return self.report(request, queue, message % {"queue": queue.name, "time": time})

    def resume(self, request: HttpRequest, queue: Queue) -> None:
        queues.resume(queue.name, _declared(queue))
        self.report(request, queue, _("Resumed “%(queue)s”.") % {"queue": queue.name})

    def override(self, request: HttpRequest, queue: Queue) -> None:
        limit, text = request.POST.get("limit", ""), request.POST.get("value", "").strip()
        value: object = None
        try:
            if text.casefold() not in ("none", _("none").casefold()):
                rates = limit in RATES
                value = [Rate(*each) for each in parse_rates(text)] if rates else parse_count(text)
            queues.override(queue.name, _declared(queue), {limit: value})
        except ValueError as error:
            return self._refuse(request, limit, error)
        message = _("Changed %(limit)s of “%(queue)s” from %(old)s to %(new)s.")
        old = limit_value(queue.limits, limit) or _("none")
        return self.report(
            request, queue, message % {"limit": limit, "queue": queue.name, "old": old, "new": text}
        )

    def restore(self, request: HttpRequest, queue: Queue) -> None:
        if (limit := request.POST.get("limit", "")) not in queue.overrides:
            return self._refuse(request, limit, _("It is not overridden."))
        queues.clear_overrides(queue.name, _declared(queue), [limit])
        message = _("Restored %(limit)s of “%(queue)s” to its declared value.")
        return self.report(request, queue, message % {"limit": limit, "queue": queue.name})

    def _refuse(self, request: HttpRequest, field: str, reason: object) -> None:
        message = _("Nothing was changed. %(field)s: %(reason)s")
        texts = {"field": display.line(field, 40), "reason": printable(str(reason))}
        self.message_user(request, message % texts, "error")


def _read() -> dict[str, load.Load]:
    registry.discover()
    return load.read(registry.queues, done=True)


def _declared(queue: Queue) -> Limits:
    return Limits.from_json(queue.declared)


def _limits(queue: Any) -> list[dict[str, Any]]:
    declared, in_force = _declared(queue), queue.limits
    return [
        {
            "name": name,
            "declared": limit_value(declared, name),
            "in_force": limit_value(in_force, name),
            "overridden": name in queue.overrides,
            "fixed": bool(declared.bars(name, None)),
            "example": "10/s" if name in RATES else "10",
            "usage": [usage(each, queue) for each in queue.load.usage if each.limit == name],
        }
        for name in COUNTS + RATES
        if declared.partitioned or name in queue.overrides or not name.startswith("partition_")
    ]
