"""The list of schedules, and each one's page."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from .. import readable
from ..models import Schedule, State, WorkflowStatus
from . import display
from .base import TEMPLATES, ReadOnlyAdmin, time_field

# A tick that is this many seconds late has no worker to enqueue it.
OVERDUE = 60


@admin.register(Schedule)
class ScheduleAdmin(ReadOnlyAdmin):
    list_display = ("schedule", "times", "next_run", "last_run")
    change_list_template = f"{TEMPLATES}live_list.html"
    ordering = ("next_at", "name")
    search_fields = ("name",)
    fieldsets = (
        (
            None,
            {
                "fields": [
                    ("cron", "timezone"),
                    ("next_run", "next_time"),
                    ("last_run", "last_time"),
                ]
            },
        ),
        (_("What it enqueues"), {"fields": ("workflow", "queue", "call")}),
        (_("Details"), {"fields": ("catch_up", "overlap", "declared")}),
    )

    next_time = time_field(Schedule, "next_at", _("time of the next run"))
    last_time = time_field(Schedule, "last_at", _("time of the last run"))

    def get_urls(self) -> list[URLPattern]:
        return [self.action_route("run", "run", self.run), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request).defer("arguments")
        if self.may_view(request, WorkflowStatus):
            last = WorkflowStatus.objects.filter(id=OuterRef("last_workflow"))
            rows = rows.annotate(last_state=Subquery(last.values("state")))
        return rows

    def get_list_display(self, request: HttpRequest) -> tuple[str, ...]:
        return (*self.list_display, *["run_button"] * self.may(request, "run"))

    def describe(self, request: HttpRequest, schedule: Schedule) -> dict[str, Any]:
        return {"run_url": self.may(request, "run") and self.url(Schedule, "run", schedule.name)}

    def run(self, request: HttpRequest, schedule: Schedule) -> None:
        # Here, since at start-up it would load the cron parser.
        from ..store import schedules

        if id := schedules.trigger(schedule.name):
            message = _("Enqueued a run of “%(schedule)s”: workflow %(id)s.")
            self.report(request, schedule, message % {"schedule": schedule.name, "id": id})

    @admin.display(description=_("schedule"), ordering="name")
    def schedule(self, schedule: Schedule) -> str:
        return display.dotted(schedule.name)

    @admin.display(description=_("cron"))
    def times(self, schedule: Schedule) -> str:
        html = '<code>{}</code> <span class="dq-note">{}</span>'
        return format_html(html, schedule.cron, schedule.timezone)

    @admin.display(description=_("next run"), ordering="next_at")
    def next_run(self, schedule: Any) -> str:
        shown = display.relative(schedule.next_at, schedule.now)
        if (schedule.now - schedule.next_at).total_seconds() < OVERDUE:
            return shown
        return format_html("{} {}", shown, display.badge("expired", _("overdue: no worker has it")))

    @admin.display(description=_("last run"), ordering="last_at")
    def last_run(self, schedule: Any) -> str:
        if not schedule.last_at:
            return self.get_empty_value_display()
        shown = display.relative(schedule.last_at, schedule.now)
        if not (state := getattr(schedule, "last_state", None)):
            return shown
        url = self.detail_url(WorkflowStatus, schedule.last_workflow_id)
        return format_html(
            "{} {}", display.link(shown, url), display.badge(state, State(state).label)
        )

    @admin.display(description="")
    def run_button(self, schedule: Schedule) -> str:
        html = '<button class="button" name="to_list" formaction="{}">{}</button>'
        return format_html(html, self.url(Schedule, "run", schedule.name), _("Run now"))

    @admin.display(description=_("workflow"))
    def workflow(self, schedule: Schedule) -> str:
        return display.dotted(schedule.options["name"])

    @admin.display(description=_("queue"))
    def queue(self, schedule: Schedule) -> str:
        return str(schedule.options["queue"])

    @admin.display(description=_("arguments after the time"))
    def call(self, schedule: Schedule) -> str:
        return display.stored(schedule.arguments, readable.call)
