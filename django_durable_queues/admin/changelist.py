"""A list of workflows that never counts, sorts or searches the whole table."""

from functools import cached_property
from typing import Any

from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR, ChangeList
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ..store import listing
from .filters import to_state

MAX_LISTED = 5000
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
        return int(self.object_list.values("pk")[:MAX_LISTED].count())


class WorkflowChangeList(ChangeList):
    # Where to search on, if older rows were not examined.
    older_url: str | None = None
    window_size = listing.WINDOW

    def get_filters_params(self, params: dict[str, Any] | None = None) -> dict[str, Any]:
        lookups = super().get_filters_params(params)
        lookups.pop(BEFORE_VAR, None)
        return lookups

    def get_query_string(self, new_params: Any = None, remove: Any = None) -> str:
        # Another filter starts again from the newest, but another page stays in this window.
        if not (new_params and PAGE_VAR in new_params):
            remove = [*(remove or ()), BEFORE_VAR]
        return super().get_query_string(new_params, remove)

    @property
    def state(self) -> str | None:
        return to_state(self.params.get("state"))

    def get_ordering(self, request: HttpRequest, queryset: Any) -> list[Any]:
        return list(listing.ORDERS[self.state])

    def get_results(self, request: HttpRequest) -> None:
        # Ids and keys have indexes, so a search covers every row.
        if not self.query.strip():
            try:
                window = listing.window(self.queryset, self.state, self.params.get(BEFORE_VAR))
            except ValidationError as error:
                raise IncorrectLookupParameters(error) from error
            self.queryset = window.workflows
            if window.end:
                self.older_url = self.get_query_string({BEFORE_VAR: window.end})
        super().get_results(request)

    @property
    def capped(self) -> bool:
        return self.result_count == MAX_LISTED

    @property
    def order_note(self) -> object:
        return ORDER_NOTES[listing.ORDERS[self.state][0]]
