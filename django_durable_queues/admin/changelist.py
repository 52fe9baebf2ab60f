"""A list of workflows that never counts, sorts or searches the whole table."""

from functools import cached_property
from typing import Any

from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR, SEARCH_VAR, ChangeList
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ..store.bulk import Workflows
from ..store.reports import filters, listing
from . import display

BEFORE_VAR = "before"

ORDER_NOTES = {
    "-id": _("Newest first."),
    "queue": _("By queue and name, then in the order of the line."),
    "due_at": _("Soonest due first."),
    "started_at": _("Longest running first."),
    "-finished_at": _("Last finished first."),
}


class CappedPaginator(Paginator):  # type: ignore[type-arg]
    object_list: Any

    @cached_property
    def count(self) -> int:
        return int(self.object_list.values("pk")[: listing.MAX_LISTED].count())


class Matching(ChangeList):
    """All that an address's filters and search match, as its `queryset`, with nothing read yet."""

    filter_specs: list[Any]

    def get_filters_params(self, params: dict[str, Any] | None = None) -> dict[str, Any]:
        lookups = super().get_filters_params(params)
        lookups.pop(BEFORE_VAR, None)
        return lookups

    def get_query_string(self, new_params: Any = None, remove: Any = None) -> str:
        # Another filter starts again from the newest, but another page stays in this window.
        if not (new_params and PAGE_VAR in new_params):
            remove = [*(remove or ()), BEFORE_VAR]
        return super().get_query_string(new_params, remove)

    def parsed(self, name: str) -> Any:
        return next(spec.parsed for spec in self.filter_specs if spec.parameter_name == name)

    @property
    def errors(self) -> list[str]:
        return [spec.error for spec in self.filter_specs if spec.error]

    @property
    def conditions(self) -> list[tuple[object, str]]:
        """The name and the text of each filter in use."""
        used = [(spec.title, spec.value()) for spec in self.filter_specs]
        used.append((_("id or key"), self.query.strip()))
        return [(name, display.line(text)) for name, text in used if text]

    def get_queryset(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        rows = super().get_queryset(request, *args, **kwargs)
        # The admin drops a search that it refuses, which would match everything.
        return rows.none() if request.GET.get(SEARCH_VAR, "") != self.query else rows

    def get_ordering(self, request: HttpRequest, queryset: Any) -> list[Any]:
        return list(listing.ORDERS[self.parsed("state")])

    def get_results(self, request: HttpRequest) -> None:
        pass


class WorkflowChangeList(Matching):
    # Where to search on, if older rows were not examined.
    older_url: str | None = None
    window_size = listing.WINDOW

    def get_results(self, request: HttpRequest) -> None:
        self.queryset = self._bounded(self.queryset)
        ChangeList.get_results(self, request)

    def _bounded(self, matching: Workflows) -> Workflows:
        for spec in self.filter_specs:
            if spec.indexed and spec.parsed:
                ids = listing.ids_by_index([spec.condition(spec.parsed)])
                if len(ids) < listing.MAX_LISTED:
                    return matching.filter(id__in=ids)
        before = self.params.get(BEFORE_VAR)
        try:
            if (state := self.parsed("state")) == "failed" or self.parsed("error"):
                rows, end = listing.failed_window(matching, self.parsed("queue"), before)
            else:
                since, until = self.parsed("since"), self.parsed("until")
                rows, end = listing.window(matching, state, before, since, until)
        except ValidationError as error:
            raise IncorrectLookupParameters(error) from error
        if not end:
            return rows
        self.older_url = self.get_query_string({BEFORE_VAR: end})
        if before or not self.query.strip():
            return rows
        # What an index finds is shown at once, however old it is.
        ids = listing.ids_by_index(filters.indexed_search(self.query))
        recent = rows.values_list("id", flat=True)[: listing.MAX_LISTED]
        return matching.filter(id__in=[*ids, *recent])

    @property
    def without_state(self) -> str:
        return self.get_query_string(remove=["state"])

    @property
    def capped(self) -> bool:
        return self.result_count == listing.MAX_LISTED

    @property
    def order_note(self) -> object:
        return ORDER_NOTES[listing.ORDERS[self.parsed("state")][0]]
