"""Retry, cancel, run now and delete: of one workflow, a selection, or all that a filter matches."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, cast

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.models import CHANGE, DELETION, LogEntry
from django.contrib.admin.options import IncorrectLookupParameters, get_content_type_for_model
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import BooleanField, ExpressionWrapper, Q
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext, ngettext_lazy

from ..models import ENDED, WorkflowStatus
from ..store import bulk, details
from ..store.cancel import CANCELLABLE
from ..store.fork import fork
from . import display
from .base import ReadOnlyAdmin
from .changelist import Matching, WorkflowChangeList

# One request takes on at most this many, and starts no batch after this many seconds.
PER_REQUEST = 20_000
BUDGET = 2.0
MAX_COUNTED = 100_000


class Action(NamedTuple):
    # Also its address, and the start of its permission's name.
    verb: str
    label: Any
    applies: Q
    run: Callable[[bulk.Workflows], Iterator[bulk.Progress]]
    explanation: Any
    done: Any
    # Whether it cannot be undone, and so is confirmed even for one workflow.
    asks: bool = False


ACTIONS = [
    Action(
        "retry",
        _("Retry"),
        Q(state__in=["failed", "cancelled"]),
        bulk.retry,
        _("Failed and cancelled workflows are enqueued again, and resume after their last step."),
        ngettext_lazy("Retried %(count)d workflow.", "Retried %(count)d workflows.", "count"),
    ),
    Action(
        "run",
        _("Run now"),
        Q(state="delayed"),
        bulk.run_now,
        _("Delayed workflows join the line at once. The queue's limits still apply."),
        ngettext_lazy(
            "Put %(count)d workflow in line.", "Put %(count)d workflows in line.", "count"
        ),
    ),
    Action(
        "cancel",
        _("Cancel"),
        CANCELLABLE & Q(cancelling=False),
        bulk.cancel,
        _(
            "Workflows that have not ended are cancelled, with their children. "
            "A running one keeps its slot until its body has stopped."
        ),
        ngettext_lazy("Cancelled %(count)d workflow.", "Cancelled %(count)d workflows.", "count"),
        asks=True,
    ),
    Action(
        "delete",
        _("Delete"),
        Q(state__in=ENDED, holds_turn=False),
        bulk.delete,
        _(
            "Ended workflows are deleted for good, with their steps, errors and messages. "
            "One that halts a line, or that another workflow still needs, is kept."
        ),
        ngettext_lazy("Deleted %(count)d workflow.", "Deleted %(count)d workflows.", "count"),
        asks=True,
    ),
]


class Place(forms.Form):
    """How far an action on all matches has come. Each request hands it to the next."""

    began = forms.DateTimeField(required=False)
    rank = forms.IntegerField(required=False)
    changed = forms.IntegerField(required=False, min_value=0)
    seen = forms.IntegerField(required=False, min_value=0)
    total = forms.IntegerField(required=False, min_value=0)


def _on_list(action: Action, name: str) -> Any:
    def act(self: "WorkflowActions", request: HttpRequest, rows: Any) -> HttpResponse | None:
        return self.act_on_selection(action, request, rows)

    act.__name__ = name
    return admin.action(act, permissions=[action.verb], description=action.label)


class WorkflowActions(ReadOnlyAdmin):
    # The last takes the place of the admin's own, which would delete a workflow in any state.
    actions = tuple(_on_list(each, f"{each.verb}_selected") for each in ACTIONS)

    def has_retry_permission(self, request: HttpRequest) -> bool:
        return self.may(request, "retry")

    def has_run_permission(self, request: HttpRequest) -> bool:
        return self.may(request, "run")

    def has_cancel_permission(self, request: HttpRequest) -> bool:
        return self.may(request, "cancel")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may(request, "delete")

    def get_urls(self) -> list[URLPattern]:
        urls = [self.action_route("fork", "fork", self.fork, asks=True)]
        for action in ACTIONS:
            verb = action.verb
            urls += [
                self.route(f"matching/{verb}/", f"{verb}_all", partial(self.act_on_all, action)),
                self.action_route(verb, verb, partial(self.act_on_one, action), action.asks),
            ]
        return [*urls, *super().get_urls()]

    def allowed(self, request: HttpRequest) -> list[Action]:
        return [action for action in ACTIONS if self.may(request, action.verb)]

    def buttons(self, request: HttpRequest, row: WorkflowStatus) -> list[tuple[Action, str]]:
        """The actions that apply to a workflow as it is now, with their addresses."""
        if not (allowed := self.allowed(request)):
            return []
        applies = WorkflowStatus.objects.filter(id=row.id).values_list(
            *(ExpressionWrapper(action.applies, BooleanField()) for action in allowed)
        )
        return [
            (action, self.url(WorkflowStatus, action.verb, row.id))
            for action, offered in zip(allowed, applies.first() or (), strict=False)
            if offered
        ]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[Matching]:
        """The other pages that take the list's filters have no use for its rows."""
        name = (request.resolver_match and request.resolver_match.url_name) or ""
        return Matching if name.endswith(("_all", "_failures")) else WorkflowChangeList

    def matching(self, request: HttpRequest) -> Matching:
        try:
            return self.get_changelist_instance(request)  # type: ignore[return-value]
        except IncorrectLookupParameters as error:
            raise BadRequest(error) from error

    def act_on_one(
        self, action: Action, request: HttpRequest, row: WorkflowStatus
    ) -> HttpResponse | None:
        if request.method != "POST":
            return self._ask(request, action, self.detail_url(WorkflowStatus, row.id), rows=[row])
        if self._act_on_each(action, request, [row]) and action.verb == "delete":
            return HttpResponseRedirect(self.list_url(WorkflowStatus))
        return None

    def act_on_selection(
        self, action: Action, request: HttpRequest, selection: bulk.Workflows
    ) -> HttpResponse | None:
        if forms.BooleanField(required=False).clean(request.POST.get("select_across")):
            url = self.url(WorkflowStatus, f"{action.verb}_all")
            return HttpResponseRedirect(f"{url}?{request.GET.urlencode()}")
        rows = list(selection.order_by("rank"))
        if action.asks and "post" not in request.POST:
            hidden = [(ACTION_CHECKBOX_NAME, str(row.id)) for row in rows]
            hidden.append(("action", f"{action.verb}_selected"))
            return self._ask(request, action, request.get_full_path(), rows=rows, hidden=hidden)
        self._act_on_each(action, request, rows)
        return None

    def _act_on_each(self, action: Action, request: HttpRequest, rows: list[WorkflowStatus]) -> int:
        """One at a time, so that the log names exactly those that changed."""
        changed = 0
        for row in rows:
            if bulk.complete(action.run(WorkflowStatus.objects.filter(id=row.id))).changed:
                changed += 1
                self._log(request, action, str(row), action.done % {"count": 1}, row.id)
        self._tell(request, action, changed, len(rows))
        return changed

    def act_on_all(self, action: Action, request: HttpRequest) -> HttpResponse:
        if not self.may(request, action.verb):
            raise PermissionDenied
        matching = self.matching(request)
        back = self.list_url(WorkflowStatus) + matching.get_query_string()
        rows = matching.queryset.filter(action.applies)
        if matching.errors:
            return HttpResponseRedirect(back)
        if request.method != "POST":
            total = rows.order_by().values("id")[: MAX_COUNTED + 1].count()
            hidden = [("began", details.now().isoformat())]
            return self._ask(
                request,
                action,
                back,
                matching=matching,
                total=min(total, MAX_COUNTED),
                more=total > MAX_COUNTED,
                hidden=hidden if total > MAX_COUNTED else [*hidden, ("total", total)],
            )
        form = Place(request.POST)
        if not form.is_valid():
            raise BadRequest(form.errors.as_text())
        began = form.cleaned_data["began"] or details.now()
        rank, seen, changed = _advance(action, rows, began, form.cleaned_data["rank"])
        if changed:
            scope = ", ".join(f"{name}: {text}" for name, text in matching.conditions)
            what = _("Workflows (%(filters)s)") % {"filters": scope or _("all")}
            self._log(request, action, what, f"{action.done % {'count': changed}} {what}")
        seen += form.cleaned_data["seen"] or 0
        changed += form.cleaned_data["changed"] or 0
        if rank is None:
            self._tell(request, action, changed, seen)
            return HttpResponseRedirect(back)
        place = {"began": began.isoformat(), "rank": rank, "seen": seen, "changed": changed}
        place["total"] = form.cleaned_data["total"] or ""
        done = action.done % {"count": changed}
        return self.render(
            request, "progress.html", action.label, done=done, place=place, back=back
        )

    def fork(self, request: HttpRequest, row: WorkflowStatus) -> HttpResponse | None:
        step = request.POST.get("step") or request.GET.get("step") or "1"
        if request.method != "POST":
            return self.render(
                request,
                "confirm.html",
                _("Fork from step %(step)s?") % {"step": display.line(step, 80)},
                label=_("Fork"),
                explanation=_(
                    "A copy is enqueued that keeps the steps before this one, and runs this one "
                    "and all later ones again. The original stays as it is."
                ),
                rows=[(display.workflow(row), display.state(row))],
                back=self.detail_url(WorkflowStatus, row.id),
            )
        try:
            copy = fork(str(row.id), step)
        except ValueError as error:
            self.message_user(request, display.line(str(error), 500), "error")
            return None
        message = _("Forked from step %(step)s as workflow %(id)s.")
        self.report(request, row, message % {"step": display.line(step, 80), "id": copy})
        return HttpResponseRedirect(self.detail_url(WorkflowStatus, copy))

    def _ask(
        self, request: HttpRequest, action: Action, back: str, rows: Any = (), **context: Any
    ) -> HttpResponse:
        return self.render(
            request,
            "confirm.html",
            _("%(action)s: are you sure?") % {"action": action.label},
            label=action.label,
            explanation=action.explanation,
            destructive=action.asks,
            rows=[(display.workflow(row), display.state(row)) for row in rows],
            back=back,
            **context,
        )

    def _tell(self, request: HttpRequest, action: Action, changed: int, seen: int) -> None:
        if changed or not seen:
            self.message_user(request, action.done % {"count": changed}, "success")
        if left := seen - changed:
            message = ngettext(
                "%(count)d workflow was left as it is.",
                "%(count)d workflows were left as they are.",
                left,
            )
            self.message_user(
                request, f"{message % {'count': left}} {action.explanation}", "warning"
            )

    def _log(
        self, request: HttpRequest, action: Action, what: str, message: str, id: object = None
    ) -> None:
        LogEntry.objects.create(
            user_id=cast(Any, request.user.pk),
            content_type=get_content_type_for_model(WorkflowStatus),
            object_id=str(id) if id else None,
            object_repr=what[:200],
            action_flag=DELETION if action.verb == "delete" else CHANGE,
            change_message=message,
        )


def _advance(
    action: Action, rows: bulk.Workflows, began: datetime, after: int | None
) -> tuple[int | None, int, int]:
    """Act on the next in line. Return the rank reached, if more may follow, and the two counts."""
    # What was enqueued or ended after the user was asked is not what the user agreed to.
    rows = rows.filter(created_at__lte=began).exclude(finished_at__gt=began)
    ahead = rows if after is None else rows.filter(rank__gt=after)
    ranks = list(ahead.order_by("rank").values_list("id", "rank")[:PER_REQUEST])
    deadline = time.monotonic() + BUDGET
    seen = changed = 0
    while seen < len(ranks) and not (seen and time.monotonic() > deadline):
        ids = [id for id, _rank in ranks[seen : seen + bulk.BATCH]]
        changed += bulk.complete(action.run(rows.filter(id__in=ids))).changed
        seen += len(ids)
    finished = seen == len(ranks) < PER_REQUEST
    return None if finished else ranks[seen - 1][1], seen, changed
