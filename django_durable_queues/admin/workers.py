"""The list of workers, and each one's page."""

from collections.abc import Collection
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from .. import readable
from ..limits import Limits
from ..models import Worker, WorkflowStatus
from ..store.reports import counts, listing
from . import display
from .base import TEMPLATES, ReadOnlyAdmin, time_field
from .filters import ServedQueueFilter

MAX_RUNNING = 200
STATES = {"live": _("live"), "draining": _("draining"), "expired": _("lease expired")}


class WorkerChangeList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        _count_running(self.result_list)


def _count_running(workers: Collection[Any]) -> None:
    running = counts.running(workers)
    for worker in workers:
        worker.in_use = {pool: running[worker.id, pool] for pool in ("threads", "coroutines")}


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
    change_list_template = f"{TEMPLATES}live_list.html"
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
        running = listing.running(MAX_RUNNING + 1, worker=worker)
        rows = [
            [self.workflow_link(row), row.queue, readable.duration(worker.now - row.started_at)]
            for row in running[:MAX_RUNNING]
        ]
        headings = [_("Workflow"), _("Queue"), _("Running for")]
        note = _("Only the %d that have run longest are shown.") % MAX_RUNNING
        note *= len(running) > MAX_RUNNING
        return {"table": display.Table("running", _("Running now"), headings, rows, note=note)}

    @admin.display(description=_("worker"), ordering="host")
    def worker(self, worker: Worker) -> str:
        queues = Truncator(", ".join(sorted(worker.queues))).chars(40)
        return format_html('{} <span class="dq-note">{}</span>', worker, queues)

    @admin.display(description=_("status"))
    def status(self, worker: Any) -> str:
        state = worker.state(worker.now)
        return display.badge(state, STATES[state])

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
