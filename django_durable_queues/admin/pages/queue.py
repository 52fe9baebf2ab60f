"""A queue's page: its load, its limits, and the workflows that hold and await its slots."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from ... import readable
from ...limits import NAMES, RATES
from ...models import Queue, Worker, WorkflowStatus
from ...store import clock
from ...store.reports import details, listing
from ...store.reports.load import Load
from .. import display
from ..base import ReadOnlyAdmin
from ..display import Table
from . import charts
from .load import Overview, usage
from .workflow import why

MAX_HOLDERS = 20


def describe(admin: ReadOnlyAdmin, request: HttpRequest, load: Load) -> dict[str, Any]:
    name, overview = load.queue.name, Overview(admin, request, [load])
    context = {
        "overview": overview,
        "row": overview.row(load),
        "totals": overview.totals(queue=name),
        "history": charts.draw(request, name),
        "limits": _limits(load),
        "may_pause": admin.may(request, "pause"),
        "may_override": admin.may(request, "override"),
        "override_url": admin.url(Queue, "override", name),
        "restore_url": admin.url(Queue, "restore", name),
    }
    if admin.may_view(request, WorkflowStatus):
        line = details.next_in_line(name)
        context["why"] = why(admin, line[0].id) if line else None
        context["tables"] = list(_work(admin, request, load, line))
    return context


def _limits(load: Load) -> list[dict[str, Any]]:
    queue = load.queue
    declared, in_force = queue.declared_limits, queue.limits
    return [
        {
            "name": name,
            "declared": declared.text(name),
            "in_force": in_force.text(name),
            "overridden": name in queue.overrides,
            "fixed": bool(declared.bars(name, None)),
            "example": "10/s" if name in RATES else "10",
            "usage": [usage(each, queue) for each in load.usage if each.limit == name],
        }
        for name in NAMES
        if name in declared.names or name in queue.overrides
    ]


def _work(
    admin: ReadOnlyAdmin, request: HttpRequest, load: Load, line: list[WorkflowStatus]
) -> Iterator[Table]:
    name, keyed, now = load.queue.name, load.queue.limits.partitioned, clock.now()
    holders = listing.running(MAX_HOLDERS, queue=name)
    workers = Worker.objects.only("host", "pid").in_bulk({row.worker_id for row in holders})
    which = [_("Workflow"), *[_("Key")] * keyed]

    def cells(row: WorkflowStatus, detail: object, since: datetime | None) -> list[object]:
        key = [display.line(row.partition_key, 60)] * keyed
        return [admin.workflow_link(row), *key, detail, readable.duration(now - (since or now))]

    def worker(id: Any) -> str:
        return admin.link(request, Worker, id, workers.get(id, "-"))

    def listed(text: str, /, **filters: str) -> str:
        return display.link(text, admin.list_url(WorkflowStatus, queue=name, **filters))

    yield Table(
        "holders",
        _("Holding the slots"),
        [*which, _("Worker"), _("Running for")],
        [cells(row, worker(row.worker_id), row.started_at) for row in holders],
        _("Nothing is running."),
        listed(_("All that are running"), state="running") if load.running > MAX_HOLDERS else "",
    )
    yield Table(
        "next",
        _("Next in line"),
        [*which, _("Priority"), _("Waited")],
        [cells(row, row.priority, row.due_at) for row in line],
        _("The backlog is empty."),
        listed(_("The whole backlog"), state="enqueued") if load.enqueued.value > len(line) else "",
    )
    if keyed:
        keys = [
            [
                listed(
                    display.line(each.key, 60) or "-",
                    key=each.key,
                    state="enqueued" if each.backlog.value else "running",
                ),
                display.number(each.running),
                display.count(each.backlog),
                "-" if each.wait is None else display.seconds(each.wait),
            ]
            for each in details.busiest_keys(name, load.enqueued.value)
        ]
        headings = [_("Key"), _("Running"), _("Backlog"), _("Oldest wait")]
        yield Table(
            "keys", _("Busiest keys"), headings, keys, _("No key has work now."), figures=True
        )
    yield Table(
        "run-times",
        _("Run times"),
        [_("Workflow"), _("Runs"), _("Median"), "p95", "p99", _("Longest")],
        [
            [
                listed(display.dotted(each.name), name=each.name, state="succeeded"),
                display.number(each.runs),
                *map(display.seconds, each.percentiles),
            ]
            for each in details.run_times(name)
        ],
        _("None of its workflows is among the latest that succeeded."),
        _("Of the latest that succeeded, each from its last start or wake-up."),
        figures=True,
    )
