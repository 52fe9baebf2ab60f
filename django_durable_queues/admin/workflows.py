"""The list of workflows, their failures by error, and each one's page."""

from functools import partial
from typing import Any, ClassVar

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from .. import readable
from ..models import Queue, Worker, WorkflowStatus
from ..store.reports import filters, listing
from ..text import printable
from . import display
from .acting import WorkflowActions
from .base import time_field
from .changelist import CappedPaginator
from .filters import WORKFLOW_FILTERS

# Fields that are left out where they are empty, each with the column that says so.
OPTIONAL = {
    "outcome": "result",
    "worker_link": "worker_id",
    "label_links": "labels",
    "partition": "partition_key",
    "key": "idempotency_key",
    "dedup": "dedup_key",
    "timeout": "timeout",
    "due": "due_at",
    "expires": "expires_at",
    "started": "started_at",
    "finished": "finished_at",
    "retries_used": "retries_used",
    "crashes": "crashes",
}


@admin.register(WorkflowStatus)
class WorkflowAdmin(WorkflowActions):
    list_display = ("workflow", "state_badge", "queue", "attempt", "age")
    list_filter = WORKFLOW_FILTERS
    list_per_page = 50
    paginator = CappedPaginator
    # No other order has an index.
    sortable_by = ()
    search_fields = ("id", "idempotency_key", "dedup_key", "partition_key")
    search_help_text = _("A whole id, or an idempotency, deduplication or partition key.")
    fieldsets: ClassVar[Any] = (
        (None, {"fields": [("queue_link", "worker_link", "label_links"), ("call",), ("outcome",)]}),
        (_("Times"), {"fields": [("created", "due", "expires"), ("started", "finished")]}),
        (
            _("Details"),
            {
                "fields": [
                    ("id",),
                    ("partition", "key", "dedup"),
                    ("priority", "timeout"),
                    ("attempt", "retries_used", "crashes"),
                ]
            },
        ),
    )

    created = time_field(WorkflowStatus, "created_at")
    due = time_field(WorkflowStatus, "due_at")
    expires = time_field(WorkflowStatus, "expires_at")
    started = time_field(WorkflowStatus, "started_at")
    finished = time_field(WorkflowStatus, "finished_at")

    def get_urls(self) -> list[URLPattern]:
        return [self.route("failures/", "failures", self.failures_view), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[WorkflowStatus]:
        rows = super().get_queryset(request)
        # A workflow's own page shows them, and would otherwise read each by itself.
        is_page = request.resolver_match and str(request.resolver_match.url_name).endswith(
            "_change"
        )
        return rows if is_page else rows.defer(*listing.LARGE)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        empty = {field for field, column in OPTIONAL.items() if not getattr(obj, column, None)}
        fieldsets = []
        for title, options in self.fieldsets:
            lines = ([name for name in line if name not in empty] for line in options["fields"])
            fieldsets.append((title, {"fields": [tuple(line) for line in lines if line]}))
        return fieldsets

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # By default an address may filter on any column, which would scan the table.
        return any(lookup == spec.parameter_name for spec in self.list_filter)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[WorkflowStatus], search_term: str
    ) -> tuple[QuerySet[WorkflowStatus], bool]:
        return queryset.filter(filters.search(search_term)), False

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        state = request.GET.get("state", "").strip().lower()
        on_all = [
            (action.label, self.url(WorkflowStatus, f"{action.verb}_all"))
            for action in self.allowed(request)
            if not state or state in action.states
        ]
        return super().changelist_view(request, {"on_all": on_all, **(extra_context or {})})

    def failures_view(self, request: HttpRequest) -> HttpResponse:
        from .pages import failures

        if not self.has_view_permission(request):
            raise PermissionDenied
        context = failures.describe(self, request, self.matching(request))
        return self.render(
            request, "workflowstatus/by_error.html", _("Failures by error"), **context
        )

    def describe(self, request: HttpRequest, workflow: Any) -> dict[str, Any]:
        from .pages import workflow as page

        # The fields' methods are not given the request.
        workflow.links = partial(self.link, request)
        return {
            "buttons": self.buttons(request, workflow),
            **page.describe(self, request, workflow),
        }

    @admin.display(description=_("workflow"))
    def workflow(self, workflow: WorkflowStatus) -> str:
        return display.workflow(workflow)

    @admin.display(description=_("state"))
    def state_badge(self, workflow: WorkflowStatus) -> str:
        return display.state(workflow)

    @admin.display(description=_("created"))
    def age(self, workflow: Any) -> str:
        return display.relative(workflow.created_at, workflow.now)

    @admin.display(description=_("queue"))
    def queue_link(self, workflow: Any) -> Any:
        return workflow.links(Queue, workflow.queue, workflow.queue)

    @admin.display(description=_("worker"))
    def worker_link(self, workflow: Any) -> Any:
        # The worker may have gone since the workflow was read.
        if worker := Worker.objects.filter(id=workflow.worker_id).first():
            return workflow.links(Worker, worker.id, worker)
        return self.get_empty_value_display()

    @admin.display(description=_("labels"))
    def label_links(self, workflow: Any) -> str:
        links = (
            (self.list_url(WorkflowStatus, label=x), display.line(x, 255)) for x in workflow.labels
        )
        return format_html_join(" ", '<a class="dq-badge" href="{}">{}</a>', links)

    @admin.display(description=_("partition key"))
    def partition(self, workflow: Any) -> str:
        url = self.list_url(WorkflowStatus, queue=workflow.queue, key=workflow.partition_key)
        return display.link(printable(workflow.partition_key), url)

    @admin.display(description=_("idempotency key"))
    def key(self, workflow: Any) -> str:
        return printable(workflow.idempotency_key)

    @admin.display(description=_("deduplication key"))
    def dedup(self, workflow: Any) -> str:
        return printable(workflow.dedup_key)

    @admin.display(description=_("arguments"))
    def call(self, workflow: WorkflowStatus) -> str:
        return display.stored(workflow.arguments, readable.call)

    @admin.display(description=_("result"))
    def outcome(self, workflow: WorkflowStatus) -> str:
        return display.stored(workflow.result or "", readable.value)
