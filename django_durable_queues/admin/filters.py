"""Filters whose choices come from the code and the small tables, never from a scan of workflows."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Func, QuerySet, TextField
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ..api import registry
from ..models import Queue, State, Worker
from . import display


class NameFilter(admin.SimpleListFilter):
    """Takes any name, since rows may hold one that no code declares any more."""

    lookup: str

    def names(self) -> Iterable[str]:
        raise NotImplementedError

    def value(self) -> str | None:
        value = (super().value() or "").strip()
        if not value.isprintable():
            raise IncorrectLookupParameters(value)
        return value or None

    def has_output(self) -> bool:
        # The admin ignores a filter that has none.
        return True

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        registry.discover()
        names = {*self.names(), self.value()}
        return [(name, display.dotted(name)) for name in sorted(filter(None, names))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{self.lookup: self.value()}) if self.value() else queryset


class QueueFilter(NameFilter):
    title = _("queue")
    parameter_name = lookup = "queue"

    def names(self) -> Iterable[str]:
        return [*registry.queues, *Queue.objects.values_list("name", flat=True)]


class ServedQueueFilter(QueueFilter):
    lookup = "queues__has_key"


class WorkflowNameFilter(NameFilter):
    title = _("name")
    parameter_name = lookup = "name"

    def names(self) -> Iterable[str]:
        keys = Func("workflows", function="jsonb_object_keys", output_field=TextField())
        return [*registry.workflows, *Worker.objects.values_list(keys, flat=True).distinct()]


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def value(self) -> str | None:
        return to_state(super().value())

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(State.choices)

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(state=self.value()) if self.value() else queryset


def to_state(text: str | None) -> str | None:
    state = (text or "").strip().lower()
    if state and state not in State.values:
        raise IncorrectLookupParameters(state)
    return state or None
