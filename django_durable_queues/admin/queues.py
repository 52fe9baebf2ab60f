"""The load page, which stands where the list of queues would, and each queue's page."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import timezone
from django.utils.translation import gettext as _

from ..limits import parse_limit
from ..models import Queue
from ..parsing import parse_time
from ..quantities import to_moment
from ..store import queues
from ..text import printable
from . import display
from .base import ReadOnlyAdmin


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
        from .pages import charts, load

        context: dict[str, Any] = {"title": _("Queue load")}
        if self.has_view_permission(request):
            loads = [each for each in load.read().values() if not each.retired]
            context |= {
                "overview": load.Overview(self, request, loads),
                "history": charts.draw(request),
                "may_pause": self.may(request, "pause"),
            }
        return super().changelist_view(request, context | (extra_context or {}))

    def find(self, request: HttpRequest, key: str) -> Any:
        """A queue has no row until a worker serves it or an operator changes it."""
        from .pages import load

        if found := load.read().get(key):
            found.queue.load = found  # type: ignore[attr-defined]
            return found.queue
        return None

    def describe(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        from .pages import queue

        return queue.describe(self, request, row.load)

    def pause(self, request: HttpRequest, queue: Queue) -> None:
        text = request.POST.get("until", "").strip()
        try:
            until = parse_time(text, ahead=True) if text else None
            if until and until <= timezone.now():
                raise ValueError(_("“%(time)s” is in the past.") % {"time": text})
        except ValueError as error:
            return self._refuse(request, _("Pause until"), error)
        queues.pause(queue.name, queue.declared_limits, until and to_moment(until, "until"))
        message = _("Paused “%(queue)s” until %(time)s.") if until else _("Paused “%(queue)s”.")
        time = until and display.moment(until)
        return self.report(request, queue, message % {"queue": queue.name, "time": time})

    def resume(self, request: HttpRequest, queue: Queue) -> None:
        queues.resume(queue.name, queue.declared_limits)
        self.report(request, queue, _("Resumed “%(queue)s”.") % {"queue": queue.name})

    def override(self, request: HttpRequest, queue: Queue) -> None:
        limit, text = request.POST.get("limit", ""), request.POST.get("value", "").strip()
        try:
            queues.override(queue.name, queue.declared_limits, {limit: parse_limit(limit, text)})
        except ValueError as error:
            return self._refuse(request, limit, error)
        message = _("Changed %(limit)s of “%(queue)s” from %(old)s to %(new)s.")
        old = queue.limits.text(limit) or _("none")
        return self.report(
            request, queue, message % {"limit": limit, "queue": queue.name, "old": old, "new": text}
        )

    def restore(self, request: HttpRequest, queue: Queue) -> None:
        if (limit := request.POST.get("limit", "")) not in queue.overrides:
            return self._refuse(request, limit, _("It is not overridden."))
        queues.clear_overrides(queue.name, queue.declared_limits, [limit])
        message = _("Restored %(limit)s of “%(queue)s” to its declared value.")
        return self.report(request, queue, message % {"limit": limit, "queue": queue.name})

    def _refuse(self, request: HttpRequest, field: str, reason: object) -> None:
        message = _("Nothing was changed. %(field)s: %(reason)s")
        texts = {"field": display.line(field, 40), "reason": printable(str(reason))}
        self.message_user(request, message % texts, "error")
