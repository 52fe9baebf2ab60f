"""Filters whose choices come from the code and the small tables, never from a scan of workflows."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ..api import registry
from ..models import State
from ..parsing import parse_time
from ..store.reports import filters
from . import display
from .base import TEMPLATES


class Filter(admin.SimpleListFilter):
    """A value that it refuses matches nothing, so a slip never widens what an action takes."""

    lookup: str
    # Whether an index finds its matches in any state.
    indexed = False

    def parse(self, text: str) -> Any:
        return text

    def condition(self, value: Any) -> Q:
        return Q(**{self.lookup: value})

    def value(self) -> str | None:
        return (super().value() or "").strip() or None

    @cached_property
    def _read(self) -> tuple[Any, str | None]:
        text = self.value()
        try:
            if text and "\0" in text:
                raise ValueError(_("It cannot hold NUL."))
            return text and self.parse(text), None
        except ValueError as error:
            message = _("The filter by %(name)s matches nothing. %(reason)s")
            return None, display.line(message % {"name": self.title, "reason": error}, 400)

    @property
    def parsed(self) -> Any:
        return self._read[0]

    @property
    def error(self) -> str | None:
        return self._read[1]

    def has_output(self) -> bool:
        # The admin ignores a filter that has none.
        return True

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.error:
            return queryset.none()
        return queryset.filter(self.condition(self.parsed)) if self.parsed else queryset


class NameFilter(Filter):
    """Takes any name, since rows may hold one that no code declares any more."""

    def names(self) -> Iterable[str]:
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        registry.discover()
        names = {*self.names(), self.parsed}
        return [(name, display.dotted(display.line(name))) for name in sorted(filter(None, names))]


class QueueFilter(NameFilter):
    title = _("queue")
    parameter_name = lookup = "queue"

    def names(self) -> Iterable[str]:
        return [*registry.queues, *filters.queue_names()]


class ServedQueueFilter(QueueFilter):
    lookup = "queues__has_key"


class WorkflowNameFilter(NameFilter):
    title = _("name")
    parameter_name = lookup = "name"

    def names(self) -> Iterable[str]:
        return [*registry.workflows, *filters.workflow_names()]


class StateFilter(Filter):
    title = _("state")
    parameter_name = lookup = "state"

    def value(self) -> str | None:
        return (super().value() or "").lower() or None

    def parse(self, text: str) -> str:
        if text not in State.values:
            message = _("“%(text)s” is not one of: %(states)s.")
            raise ValueError(message % {"text": text[:80], "states": ", ".join(State.values)})
        return text

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(State.choices)


class TypedFilter(Filter):
    """A field to type in, where the choices are too many to list."""

    template = f"{TEMPLATES}typed_filter.html"
    example: object = ""
    # Whether it is only ever reached by a link, and so is shown only while in use.
    linked = False

    def choices(self, changelist: Any) -> Iterator[Any]:
        dropped = (self.parameter_name, "before")
        yield {
            "others": [(name, v) for name, v in changelist.params.items() if name not in dropped],
            "clear": changelist.get_query_string(remove=[self.parameter_name]),
        }


class SinceFilter(TypedFilter):
    title = _("created since")
    parameter_name, lookup = "since", "created_at__gte"
    example = _("2h, or 2030-01-31")

    def parse(self, text: str) -> Any:
        return parse_time(text)


class UntilFilter(SinceFilter):
    title = _("created until")
    parameter_name, lookup = "until", "created_at__lt"


class LabelFilter(TypedFilter):
    title = _("label")
    parameter_name = "label"
    example = _("urgent, or tenant=7")
    indexed = True

    def condition(self, value: str) -> Q:
        return filters.labelled(value)


class KeyFilter(TypedFilter):
    title = _("partition key")
    parameter_name, lookup = "key", "partition_key"
    linked = True

    def parse(self, text: str) -> str:
        # A key may begin or end with a space, and this filter's value comes from a link.
        return str(self.used_parameters["key"])


class ErrorFilter(TypedFilter):
    title = _("error")
    parameter_name = "error"
    linked = True

    def condition(self, value: str) -> Q:
        return filters.failed_with(value)


class ParentFilter(TypedFilter):
    title = _("parent")
    parameter_name = lookup = "parent"
    indexed = linked = True

    def parse(self, text: str) -> UUID:
        try:
            return UUID(text)
        except ValueError:
            raise ValueError(_("“%(text)s” is not an id.") % {"text": text[:80]}) from None


WORKFLOW_FILTERS = (
    ErrorFilter,
    KeyFilter,
    ParentFilter,
    StateFilter,
    SinceFilter,
    UntilFilter,
    LabelFilter,
    QueueFilter,
    WorkflowNameFilter,
)
