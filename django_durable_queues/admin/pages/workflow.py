"""A workflow's page: why it is where it is, its attempts, its steps and its family."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from django.core.paginator import Paginator
from django.db.models.functions import Left, Length
from django.http import HttpRequest
from django.utils.translation import gettext as _

from ... import values
from ...api.handles import Handle
from ...api.registry import ENQUEUE
from ...durable import errors
from ...exceptions import WorkflowNotFound
from ...models import ENDED, Event, State, Step, WorkflowStatus
from ...store import timeline
from ...store.error import Error
from ...store.messages import PROGRESS
from ...store.reports import details
from .. import display
from ..base import ReadOnlyAdmin

FAILURES_PER_PAGE = 20
STEPS_PER_PAGE = 50
MAX_EVENTS = 50
MAX_TRIES = 10
MAX_TRACEBACK = 4000
# Of a step's result or an event's value.
MAX_CHARACTERS = 2000


def describe(admin: ReadOnlyAdmin, request: HttpRequest, workflow: Any) -> dict[str, Any]:
    url = partial(admin.detail_url, WorkflowStatus)
    family = _family(workflow, url)
    return {
        "title": workflow.name,
        "subtitle": str(workflow.id),
        "state": display.state(workflow),
        "ended": workflow.state in ENDED,
        "why": why(admin, workflow.id),
        "fork_url": admin.may(request, "fork") and admin.url(WorkflowStatus, "fork", workflow.id),
        "attempts": _attempts(workflow, request.GET.get("attempts")),
        "steps": _steps(workflow, request.GET.get("steps"), url),
        "family": family,
        "offspring": [
            display.link(
                f"{display.number(count.value)}{'+' * (not count.exact)} {State(state).label}",
                admin.list_url(WorkflowStatus, parent=workflow.id, state=state),
            )
            for state, count in (details.offspring(workflow.id) if family else {}).items()
        ],
        **_reports(workflow),
    }


def why(admin: ReadOnlyAdmin, id: object) -> str | None:
    """Why a workflow is not running, with links to those that hold it back."""
    try:
        found = Handle(str(id)).why()
    except WorkflowNotFound:
        return None
    return display.linked(found.message, partial(admin.detail_url, WorkflowStatus), found.related)


def _pages(page: Any) -> dict[str, Any]:
    return {"page": page, "numbers": list(page.paginator.get_elided_page_range(page.number))}


def _attempts(workflow: WorkflowStatus, number: str | None) -> dict[str, Any]:
    """The latest first."""
    page = Paginator(workflow.failures.order_by("-id"), FAILURES_PER_PAGE).get_page(number)
    rows = [
        {
            "attempt": failure.attempt,
            "time": display.moment(failure.at),
            "type": display.line(failure.error_type, 100),
            "message": display.summary(failure.message),
            "traceback": display.block(failure.traceback or failure.message),
        }
        for failure in page
    ]
    return {"rows": rows, **_pages(page)}


def _steps(workflow: Any, number: str | None, url: Callable[[object], str]) -> dict[str, Any]:
    page = Paginator(timeline.calls(workflow.id), STEPS_PER_PAGE).get_page(number)
    calls = timeline.excerpt(workflow.id, list(page), MAX_CHARACTERS) if page else []
    now = workflow.finished_at or workflow.now
    spans = [(min(part.started_at for part in call), _end(call, now)) for call in calls]
    first = min((start for start, _end_ in spans), default=now)
    whole = (max((end for _start, end in spans), default=now) - first).total_seconds() or 1
    rows = []
    for place, (call, (start, end)) in enumerate(zip(calls, spans, strict=True)):
        offset, length = (start - first).total_seconds(), max(0, (end - start).total_seconds())
        width = max(1, 100 * length / whole)
        name, outcome = display.line(call[0].name), _outcome(call, workflow)
        if name.startswith((ENQUEUE, "@fork", "@wait_first")):
            outcome["summary"] = display.linked(outcome["summary"], url)
        rows.append(
            {
                "number": str(page.start_index() + place),
                "name": display.linked(name, url) if name.startswith("@") else display.dotted(name),
                "started": display.moment(start),
                "duration": display.seconds(length),
                "x": f"{min(100 * offset / whole, 100 - width):.2f}",
                "width": f"{width:.2f}",
                **outcome,
            }
        )
    return {"rows": rows, **_pages(page)}


def _end(call: list[Step], now: datetime) -> datetime:
    return next((part.finished_at for part in call if not part.part), now)


def _outcome(call: list[Any], workflow: Any) -> dict[str, Any]:
    outcome = next((part for part in call if not part.part), None)
    failures = [_error(part.error) for part in call if part.error][-MAX_TRIES:]
    note = result = ""
    if outcome is None:
        kind = "cancelled" if workflow.state in ENDED else "waiting"
        label = _("unfinished") if workflow.state in ENDED else _("waiting")
        if call[-1].due_at and workflow.state not in ENDED:
            note = _("until %(time)s") % {"time": display.moment(call[-1].due_at)}
    elif outcome.error:
        kind, label = "failed", _("failed")
    else:
        kind, label = "succeeded", _("done")
        result = display.short_value(outcome.start or "", outcome.length or 0)
    return {
        # A wait's bar stands apart from work's.
        "kind": "waiting" if kind == "succeeded" and len(call) > 1 and not failures else kind,
        "badge": display.badge(kind, label),
        "note": note,
        "summary": "" if result == "None" else display.summary(result, 80),
        "result": display.block(result) if len(result) > 80 else "",
        "errors": [
            (
                display.summary(f"{error.type}: {error.message}", 120),
                display.block(error.traceback or error.message, MAX_TRACEBACK),
            )
            for error in reversed(failures)
        ],
    }


def _error(text: str) -> Error:
    try:
        return errors.summary(text)
    except ValueError, LookupError, TypeError:
        return Error(_("Stored error"), text)


def _reports(workflow: WorkflowStatus) -> dict[str, Any]:
    """Its progress and its events."""
    events = Event.objects.filter(workflow=workflow).order_by("key")
    rows = events.values_list("key", Left("value", MAX_CHARACTERS), Length("value"))
    found: dict[str, Any] = {"events": []}
    for key, start, length in rows[:MAX_EVENTS]:
        if key == PROGRESS:
            done, total = values.decode(start)
            found["progress"] = {
                "text": " / ".join(display.amount(n) for n in (done, total) if n is not None),
                "percent": str(int(100 * done / total)) if total else None,
            }
        else:
            found["events"].append(
                (display.line(key), display.block(display.short_value(start, length)))
            )
    return found


def _family(workflow: WorkflowStatus, url: Callable[[object], str]) -> list[dict[str, Any]]:
    """The roots of its tree, each with its `children`. Empty if it has no relatives."""
    rows = details.family(workflow.id)
    ids = {row.id for row in rows}
    by_parent = defaultdict(list)
    for row in rows:
        by_parent[row.parent_id if row.parent_id in ids else None].append(row)

    def branch(parent: Any) -> Iterator[dict[str, Any]]:
        for row in by_parent[parent]:
            yield {
                "name": display.workflow(row),
                "url": None if row.id == workflow.id else url(row.id),
                "state": display.state(row),
                "relation": row.get_relation_display() if row.relation != "child" else None,
                "children": list(branch(row.id)),
            }

    return list(branch(None))
