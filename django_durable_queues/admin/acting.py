"""The pages that act on one workflow, on a selection, or on all that a filter matches."""

from functools import partial, partialmethod
from typing import Any, cast

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.models import CHANGE, DELETION, LogEntry
from django.contrib.admin.options import IncorrectLookupParameters, get_content_type_for_model
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import BooleanField, ExpressionWrapper
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from ..models import WorkflowStatus
from ..store import bulk, clock
from ..store.fork import fork
from . import display
from .actions import ACTIONS, Action, advance
from .base import ReadOnlyAdmin
from .changelist import Matching, WorkflowChangeList

MAX_COUNTED = 100_000


class Place(forms.Form):
    """How far an action on all matches has come. Each request hands it to the next."""

    began = forms.DateTimeField(required=False)
    rank = forms.IntegerField(required=False)
    changed = forms.IntegerField(required=False, min_value=0)
    seen = forms.IntegerField(required=False, min_value=0)
    total = forms.IntegerField(required=False, min_value=0)


def _step(request: HttpRequest) -> str:
    return (request.POST.get("step") or request.GET.get("step", "")).strip() or "1"


def _on_list(action: Action) -> Any:
    def act(self: WorkflowActions, request: HttpRequest, rows: Any) -> HttpResponse | None:
        return self.act_on_selection(action, request, rows)

    act.__name__ = f"{action.verb}_selected"
    return admin.action(act, permissions=[action.verb], description=action.label)


class WorkflowActions(ReadOnlyAdmin):
    # The last takes the place of the admin's own, which would delete a workflow in any state.
    actions = tuple(map(_on_list, ACTIONS))

    has_retry_permission = partialmethod(ReadOnlyAdmin.may, verb="retry")
    has_run_permission = partialmethod(ReadOnlyAdmin.may, verb="run")
    has_fork_permission = partialmethod(ReadOnlyAdmin.may, verb="fork")
    has_cancel_permission = partialmethod(ReadOnlyAdmin.may, verb="cancel")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may(request, "delete")

    def get_urls(self) -> list[URLPattern]:
        urls = []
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
            *(ExpressionWrapper(action.does.applies, BooleanField()) for action in allowed)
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
        if action.verb == "fork":
            return self._fork(request, row)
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
            if action.on(WorkflowStatus.objects.filter(id=row.id), _step(request)):
                changed += 1
                self._log(request, action, str(row), action.done % {"count": 1}, row.id)
        self._tell(request, action, changed, len(rows))
        return changed

    def act_on_all(self, action: Action, request: HttpRequest) -> HttpResponse:
        if not self.may(request, action.verb):
            raise PermissionDenied
        matching = self.matching(request)
        back = self.list_url(WorkflowStatus) + matching.get_query_string()
        rows = matching.queryset.filter(action.does.applies)
        if matching.errors:
            return HttpResponseRedirect(back)
        if request.method != "POST":
            total = rows.order_by().values("id")[: MAX_COUNTED + 1].count()
            hidden = [("began", clock.now().isoformat())]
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
        began = form.cleaned_data["began"] or clock.now()
        rank, seen, changed = advance(
            action, rows, _step(request), began, form.cleaned_data["rank"]
        )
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
        place |= {"total": form.cleaned_data["total"] or "", "step": _step(request)}
        done = action.done % {"count": changed}
        return self.render(
            request, "progress.html", action.label, done=done, place=place, back=back
        )

    def _fork(self, request: HttpRequest, row: WorkflowStatus) -> HttpResponse | None:
        step = _step(request)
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
            action=action,
            step=_step(request),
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
