"""The failed workflows that a list's filters match, grouped by error."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from ...models import WorkflowStatus
from ...store import clock
from ...store.reports import listing
from .. import display
from ..base import ReadOnlyAdmin
from ..changelist import Matching

MAX_GROUPS = 100


def describe(admin: ReadOnlyAdmin, request: HttpRequest, matching: Matching) -> dict[str, Any]:
    groups, now = listing.by_error(matching.queryset), clock.now()
    retry_url = admin.may(request, "retry") and admin.url(WorkflowStatus, "retry_all")

    def row(group: listing.Group) -> dict[str, Any]:
        filters = {"state": "failed", "name": group.name, "error": group.error_type}
        query = matching.get_query_string(filters)
        error = display.line(group.error_type, 100) or "-"
        message = display.summary(group.message) or _("(no message)")
        return {
            "error": display.link(error, admin.list_url(WorkflowStatus) + query),
            "name": display.dotted(group.name),
            "latest": display.link(message, admin.detail_url(WorkflowStatus, group.id)),
            "others": group.messages - 1,
            "count": display.number(group.size),
            "first": display.relative(group.first, now),
            "last": display.relative(group.last, now),
            "retry_url": retry_url and group.error_type and retry_url + query,
        }

    grouped = sum(group.size for group in groups)
    return {
        "rows": [row(group) for group in groups[:MAX_GROUPS]],
        "matching": matching,
        "capped": grouped if grouped == listing.MAX_LISTED else None,
        "more": len(groups) > MAX_GROUPS,
    }
