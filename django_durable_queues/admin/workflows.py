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

from ..models import ENDED, Queue, State, Worker, WorkflowStatus
from ..store.reports import details, listing
from ..text import printable
from . import display, history
from .acting import WorkflowActions
from .base import Link, time_field
from .changelist import CappedPaginator
from .filters import WORKFLOW_FILTERS

MAX_GROUPS = 100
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
        return super().get_queryset(request).defer(*details.LARGE)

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
        if not (term := search_term.strip()):
            return queryset, False
        return queryset.filter(listing.search({term, search_term})[0]), False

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
        if not self.has_view_permission(request):
            raise PermissionDenied
        matching, now = self.matching(request), details.now()
        groups = listing.by_error(matching.queryset)
        retry_url = self.may(request, "retry") and self.url(WorkflowStatus, "retry_all")
        rows = []
        for group in groups[:MAX_GROUPS]:
            filters = {"state": "failed", "name": group.name, "error": group.error_type}
            query = matching.get_query_string(filters)
            rows.append(
                {
                    "error": Link(
                        display.line(group.error_type, 100) or "-",
                        self.list_url(WorkflowStatus) + query,
                    ),
                    "name": display.dotted(group.name),
                    "latest": Link(
                        display.summary(group.message) or _("(no message)"),
                        self.detail_url(WorkflowStatus, group.id),
                    ),
                    "others": group.messages - 1,
                    "count": display.number(group.size),
                    "first": display.relative(group.first, now),
                    "last": display.relative(group.last, now),
                    "retry_url": retry_url and group.error_type and retry_url + query,
                }
            )
        grouped = sum(group.size for group in groups)
        return self.render(
            request,
            "workflowstatus/by_error.html",
            _("Failures by error"),
            rows=rows,
            matching=matching,
            capped=grouped if grouped == listing.MAX_LISTED else None,
            more=len(groups) > MAX_GROUPS,
        )

    def describe(self, request: HttpRequest, workflow: Any) -> dict[str, Any]:
        # The fields' methods are not given the request.
        workflow.links = partial(self.link, request)
        url = partial(self.detail_url, WorkflowStatus)
        family = history.family(workflow, url)
        return {
            "title": workflow.name,
            "subtitle": str(workflow.id),
            "state": display.state(workflow),
            "ended": workflow.state in ENDED,
            "why": self.why(workflow.id),
            "buttons": self.buttons(request, workflow),
            "fork_url": self.may(request, "fork") and self.url(WorkflowStatus, "fork", workflow.id),
            "attempts": history.attempts(workflow, request.GET.get("attempts")),
            "steps": history.steps(workflow, request.GET.get("steps"), url),
            "family": family,
            "offspring": [
                Link(
                    f"{display.number(count.value)}{'+' * (not count.exact)} {State(state).label}",
                    self.list_url(WorkflowStatus, parent=workflow.id, state=state),
                )
                for state, count in (details.offspring(workflow.id) if family else {}).items()
            ],
            **history.reports(workflow),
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
    def queue_link(self, workflow: Any) -> str:
        return display.link(*workflow.links(Queue, workflow.queue, workflow.queue))

    @admin.display(description=_("worker"))
    def worker_link(self, workflow: Any) -> str:
        # The worker may have gone since the workflow was read.
        if worker := Worker.objects.filter(id=workflow.worker_id).first():
            return display.link(*workflow.links(Worker, worker.id, worker))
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
        return display.stored_arguments(workflow.arguments)

    @admin.display(description=_("result"))
    def outcome(self, workflow: WorkflowStatus) -> str:
        return display.stored_result(workflow.result or "")
