"""The list of workflows, and each one's page."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from ..models import Worker, WorkflowStatus
from ..text import printable
from . import display
from .base import ReadOnlyAdmin, time_field
from .changelist import CappedPaginator, WorkflowChangeList
from .filters import QueueFilter, StateFilter, WorkflowNameFilter

MAX_FAILURES = 20


@admin.register(WorkflowStatus)
class WorkflowAdmin(ReadOnlyAdmin):
    list_display = ("workflow", "state_badge", "queue", "attempt", "age")
    list_filter = (StateFilter, QueueFilter, WorkflowNameFilter)
    list_per_page = 50
    paginator = CappedPaginator
    # No other order has an index.
    sortable_by = ()
    search_fields = ("id", "idempotency_key")
    search_help_text = _("A workflow's whole id or idempotency key.")
    fieldsets = (
        (None, {"fields": ("state_badge", "queue_link", "call", "outcome", "worker_link")}),
        (_("Times"), {"fields": ("created", "due", "started", "finished")}),
        (
            _("Details"),
            {"fields": ("id", "key", "priority", "attempt", "retries_used", "crashes")},
        ),
    )

    created = time_field(WorkflowStatus, "created_at")
    due = time_field(WorkflowStatus, "due_at")
    started = time_field(WorkflowStatus, "started_at")
    finished = time_field(WorkflowStatus, "finished_at")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[WorkflowChangeList]:
        return WorkflowChangeList

    def get_queryset(self, request: HttpRequest) -> QuerySet[WorkflowStatus]:
        return super().get_queryset(request).defer("arguments", "result")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # By default an address may filter on any column, which would scan the table.
        return any(lookup == spec.parameter_name for spec in self.list_filter)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[WorkflowStatus], search_term: str
    ) -> tuple[QuerySet[WorkflowStatus], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        match = Q(idempotency_key__in=[term, search_term])
        with suppress(ValueError):
            match |= Q(id=UUID(term))
        return queryset.filter(match), False

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        workflow = context["original"]
        failures = list(workflow.failures.order_by("-id")[: MAX_FAILURES + 1])
        context |= {
            "title": workflow.name,
            "subtitle": str(workflow.id),
            "failures": [
                (
                    failure,
                    display.moment(failure.at),
                    display.block(failure.traceback or failure.message),
                )
                for failure in failures[:MAX_FAILURES]
            ],
            "more_failures": len(failures) > MAX_FAILURES,
        }
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("workflow"))
    def workflow(self, workflow: WorkflowStatus) -> str:
        name = display.dotted(workflow.name)
        return format_html('{} <span class="dq-id">{}</span>', name, workflow.id)

    @admin.display(description=_("state"))
    def state_badge(self, workflow: WorkflowStatus) -> str:
        label = _("cancelling") if workflow.cancelling else workflow.get_state_display()
        return display.badge(workflow.state, label)

    @admin.display(description=_("created"))
    def age(self, workflow: Any) -> str:
        created = workflow.created_at
        shown = display.ago(workflow.now - created)
        return format_html('<span title="{}">{}</span>', display.moment(created), shown)

    @admin.display(description=_("queue"))
    def queue_link(self, workflow: WorkflowStatus) -> str:
        url = self.list_url(WorkflowStatus, queue=workflow.queue)
        return format_html('<a href="{}">{}</a>', url, workflow.queue)

    @admin.display(description=_("worker"))
    def worker_link(self, workflow: WorkflowStatus) -> str:
        # The worker may have gone since the workflow was read.
        if workflow.worker_id and (worker := Worker.objects.filter(id=workflow.worker_id).first()):
            return format_html('<a href="{}">{}</a>', self.detail_url(Worker, worker.id), worker)
        return self.get_empty_value_display()

    @admin.display(description=_("idempotency key"))
    def key(self, workflow: WorkflowStatus) -> str:
        return printable(workflow.idempotency_key or "") or self.get_empty_value_display()

    @admin.display(description=_("arguments"))
    def call(self, workflow: WorkflowStatus) -> str:
        return display.stored_arguments(workflow.arguments)

    @admin.display(description=_("result"))
    def outcome(self, workflow: WorkflowStatus) -> str:
        if workflow.result is None:
            return self.get_empty_value_display()
        return display.stored_result(workflow.result)
