"""The list of workers, and each one's page."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from ..limits import Limits
from ..models import Worker, WorkflowStatus
from . import display
from .base import Link, ReadOnlyAdmin, time_field
from .filters import ServedQueueFilter

MAX_RUNNING = 200


class WorkerChangeList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        _count_running(self.result_list)


def _running() -> QuerySet[WorkflowStatus]:
    return WorkflowStatus.objects.filter(state="running")


def _count_running(workers: Iterable[Any]) -> None:
    """One pass for all of them, since no index leads from a worker to its workflows."""
    by_id = {worker.id: worker for worker in workers}
    for worker in by_id.values():
        worker.in_use = Counter()
    for id, name, count in _running().values_list("worker", "name").annotate(Count("id")):
        if worker := by_id.get(id):
            worker.in_use[worker.workflows.get(name, {}).get("pool", "threads")] += count


@admin.register(Worker)
class WorkerAdmin(ReadOnlyAdmin):
    list_display = (
        "worker",
        "status",
        "heartbeat",
        "thread_slots",
        "coroutine_slots",
        "resident",
        "version",
    )
    list_filter = (ServedQueueFilter,)
    ordering = ("host", "pid")
    search_fields = ("host", "id__iexact", "pid__iexact")
    search_help_text = _("A host, a process id or a worker's id.")
    fieldsets = (
        (None, {"fields": [("status", "heartbeat"), ("started", "lease_expires")]}),
        (_("Slots"), {"fields": [("thread_slots", "coroutine_slots")]}),
        (_("Process"), {"fields": ["id", ("host", "pid"), ("version", "resident")]}),
        (_("What it serves"), {"fields": ("queue_limits", "workflow_names")}),
    )

    started = time_field(Worker, "started_at")
    lease_expires = time_field(Worker, "lease_expires_at")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[WorkerChangeList]:
        return WorkerChangeList

    def describe(self, request: HttpRequest, worker: Any) -> dict[str, Any]:
        _count_running([worker])
        if not self.may_view(request, WorkflowStatus):
            return {}
        running = _running().filter(worker=worker).only("name", "queue", "started_at")
        rows = [
            (
                Link(display.workflow(row), self.detail_url(WorkflowStatus, row.id)),
                row.queue,
                display.duration(worker.now - row.started_at),
            )
            for row in running.order_by("started_at")[: MAX_RUNNING + 1]
        ]
        return {"running": rows[:MAX_RUNNING], "more_running": len(rows) > MAX_RUNNING}

    @admin.display(description=_("worker"), ordering="host")
    def worker(self, worker: Worker) -> str:
        queues = Truncator(", ".join(sorted(worker.queues))).chars(40)
        return format_html('{} <span class="dq-note">{}</span>', worker, queues)

    @admin.display(description=_("status"))
    def status(self, worker: Any) -> str:
        if worker.lease_expires_at <= worker.now:
            return display.badge("expired", _("lease expired"))
        if worker.draining:
            return display.badge("draining", _("draining"))
        return display.badge("live", _("live"))

    @admin.display(description=_("threads"))
    def thread_slots(self, worker: Any) -> str:
        return f"{worker.in_use['threads']} / {worker.threads}"

    @admin.display(description=_("coroutines"))
    def coroutine_slots(self, worker: Any) -> str:
        return f"{worker.in_use['coroutines']} / {worker.coroutines}"

    @admin.display(description=_("memory"), ordering="memory")
    def resident(self, worker: Worker) -> str:
        return filesizeformat(worker.memory) if worker.memory else self.get_empty_value_display()

    @admin.display(description=_("heartbeat"), ordering="-heartbeat_at")
    def heartbeat(self, worker: Any) -> str:
        return display.ago(worker.now - worker.heartbeat_at)

    @admin.display(description=_("queues"))
    def queue_limits(self, worker: Worker) -> str:
        rows = (
            (name, display.limits(Limits.from_json(d))) for name, d in sorted(worker.queues.items())
        )
        return format_html_join("", '<div>{} <span class="quiet">({})</span></div>', rows)

    @admin.display(description=_("workflows"))
    def workflow_names(self, worker: Worker) -> str:
        return "\n".join(sorted(worker.workflows))
