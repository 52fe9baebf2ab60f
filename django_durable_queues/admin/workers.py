"""The list of workers, and each one's page."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from ..limits import Limits
from ..models import Worker, WorkflowStatus
from . import display
from .base import ReadOnlyAdmin, time_field
from .filters import ServedQueueFilter

MAX_RUNNING = 200


class WorkerChangeList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        # One pass for the page, since no index leads from a worker to its workflows.
        counts = dict(_running().values_list("worker").annotate(Count("id")))
        for worker in self.result_list:
            worker.running_count = counts.get(worker.id, 0)


def _running() -> QuerySet[WorkflowStatus]:
    return WorkflowStatus.objects.filter(state="running")


@admin.register(Worker)
class WorkerAdmin(ReadOnlyAdmin):
    list_display = ("worker", "status", "running_count", "queue_names", "heartbeat")
    list_filter = (ServedQueueFilter,)
    ordering = ("host", "pid")
    search_fields = ("host", "id__iexact", "pid__iexact")
    search_help_text = _("A host, a process id or a worker's id.")
    fieldsets = (
        (None, {"fields": ("status", "heartbeat", "lease_expires", "started")}),
        (_("Process"), {"fields": ("id", "host", "pid", "threads", "coroutines")}),
        (_("What it serves"), {"fields": ("queue_limits", "workflow_names")}),
    )

    started = time_field(Worker, "started_at")
    lease_expires = time_field(Worker, "lease_expires_at")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[WorkerChangeList]:
        return WorkerChangeList

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        worker = context["original"]
        context |= {"title": str(worker), "subtitle": None}
        if self.may_view(request, WorkflowStatus):
            running = _running().filter(worker=worker).only("name", "queue", "started_at")
            rows = [
                (
                    w,
                    self.detail_url(WorkflowStatus, w.id),
                    display.duration(worker.now - w.started_at),
                )
                for w in running.order_by("started_at")[: MAX_RUNNING + 1]
            ]
            context |= {"running": rows[:MAX_RUNNING], "more_running": len(rows) > MAX_RUNNING}
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("worker"), ordering="host")
    def worker(self, worker: Worker) -> str:
        return str(worker)

    @admin.display(description=_("status"))
    def status(self, worker: Any) -> str:
        if worker.lease_expires_at <= worker.now:
            return display.badge("expired", _("lease expired"))
        if worker.draining:
            return display.badge("draining", _("draining"))
        return display.badge("live", _("live"))

    @admin.display(description=_("running"))
    def running_count(self, worker: Any) -> str:
        return display.number(worker.running_count)

    @admin.display(description=_("last heartbeat"), ordering="-heartbeat_at")
    def heartbeat(self, worker: Any) -> str:
        return display.ago(worker.now - worker.heartbeat_at)

    @admin.display(description=_("queues"))
    def queue_names(self, worker: Worker) -> str:
        return Truncator(", ".join(sorted(worker.queues))).chars(60)

    @admin.display(description=_("queues"))
    def queue_limits(self, worker: Worker) -> str:
        rows = (
            (name, display.limits(Limits.from_json(d))) for name, d in sorted(worker.queues.items())
        )
        return format_html_join("", '<div>{} <span class="quiet">({})</span></div>', rows)

    @admin.display(description=_("workflows"))
    def workflow_names(self, worker: Worker) -> str:
        return "\n".join(sorted(worker.workflows))
