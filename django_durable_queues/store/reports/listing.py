"""Listing workflows along the indexes that claims need anyway, so that no list reads them all."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db.models import Q

from ...models import WorkflowStatus
from .. import db, planner
from ..bulk import Workflows
from ..sql import FAILURE, WORKFLOW
from . import counts

# How many rows a filter examines at a time where no index can answer it.
WINDOW = 200_000
# The most that a list counts and pages through.
MAX_LISTED = 5000
# How far the clock in an id, which is its caller's, may be from the database's.
SKEW = timedelta(minutes=5)
# The columns that a list leaves out.
LARGE = ("arguments", "result", "context", "hooks", "watchers")

ORDERS: dict[str | None, tuple[str, ...]] = {
    # An id starts with the time of its enqueue.
    None: ("-id",),
    "enqueued": ("queue", "name", "rank"),
    "delayed": ("due_at", "position"),
    "waiting": ("due_at", "position"),
    "running": ("started_at", "id"),
    "failed": ("-finished_at", "-id"),
    "succeeded": ("-finished_at", "-id"),
    "cancelled": ("-finished_at", "-id"),
}
DONE = ("succeeded", "cancelled")


class Window(NamedTuple):
    workflows: Workflows
    # The `before` of the next window, or None if this one reaches the oldest row.
    end: Any = None


def window(
    workflows: Workflows,
    state: str | None,
    before: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Window:
    """Keep a list that may span the whole history to the newest `WINDOW` rows before a point.

    `since` and `until` are the bounds on creation that `workflows` has, which save windows.
    """
    if state is None:
        column, history = "id", WorkflowStatus.objects.all()
    elif state in DONE:
        column, history = "finished_at", WorkflowStatus.objects.filter(state__in=DONE)
    else:
        return Window(workflows)
    older = Q(**{f"{column}__lt": before}) if before else Q()
    end = _end(history.filter(older), column)
    if end and until and state is None and (first := _first_id(until + SKEW)) < end:
        older = Q(id__lt=first)
        end = _end(history.filter(older), column)
    if not end:
        return Window(workflows.filter(older))
    last = since and end < (since if state else _first_id(since - SKEW))
    return Window(workflows.filter(older, **{f"{column}__gte": end}), None if last else end)


FAILED = f"{WORKFLOW} WHERE state = 'failed'"
FAILED_ENDS = f"""
WITH RECURSIVE {counts.queues_with("failed")},
wanted AS (SELECT queue FROM queues WHERE queue = coalesce(%(queue)s, queue))
SELECT queue, (
    SELECT finished_at FROM {FAILED} AND queue = wanted.queue
    AND finished_at < coalesce(%(before)s::timestamptz, 'infinity') ORDER BY finished_at DESC
    OFFSET %(size)s / coalesce(%(sharing)s::int, (SELECT count(*) FROM wanted)) LIMIT 1)
FROM wanted
"""


def failed_window(workflows: Workflows, queue: str | None, before: str | None = None) -> Window:
    """As `window`. The index of failures starts with the queue, so the queues share the window.

    It is smaller, since its rows must be sorted.
    """
    limit = WorkflowStatus._meta.get_field("finished_at").to_python(before or None)
    params = {"queue": queue, "before": limit, "size": WINDOW // 4, "sharing": None}
    with planner.bounded():
        ends: dict[str, datetime | None] = dict(db.execute(FAILED_ENDS, params))
        # What the small queues leave of their shares goes to the large ones.
        if 0 < (large := len([*filter(None, ends.values())])) < len(ends):
            ends = dict(db.execute(FAILED_ENDS, params | {"sharing": large}))
    rows = workflows.filter(finished_at__lt=limit) if limit else workflows
    end = max(filter(None, ends.values()), default=None)
    return Window(rows.filter(queue__in=ends, finished_at__gte=end) if end else rows, end)


def _end(history: Workflows, column: str) -> Any:
    edge = list(history.order_by(f"-{column}").values_list(column, flat=True)[WINDOW - 1 :][:2])
    return edge[0] if len(edge) == 2 else None


def _first_id(moment: datetime) -> UUID:
    return UUID(int=max(0, int(moment.timestamp() * 1000)) << 80)


def running(limit: int, **place: object) -> list[WorkflowStatus]:
    """Those that have run longest on a `queue` or a `worker`."""
    rows = WorkflowStatus.objects.defer(*LARGE).filter(state="running", **place)
    return list(rows.order_by("started_at")[:limit])


def ids_by_index(conditions: Iterable[Q]) -> list[UUID]:
    """Up to `MAX_LISTED` matches of each condition, which must have an index."""
    first, *others = (
        WorkflowStatus.objects.filter(each).values_list("id", flat=True)[:MAX_LISTED]
        for each in conditions
    )
    # The planner expects a scan to meet the limit early, which it never does for a rare value.
    with planner.by_index():
        return list(first.union(*others, all=True) if others else first)


class Group(NamedTuple):
    error_type: str
    name: str
    size: int
    first: datetime
    last: datetime
    # The latest one, its message, and how many different messages there are.
    id: str
    message: str
    messages: int


GROUPS = f"""
SELECT coalesce(error_type, ''), name, count(*), min(finished_at), max(finished_at),
    (array_agg(id::text ORDER BY finished_at DESC))[1],
    (array_agg(coalesce(message, '') ORDER BY finished_at DESC))[1], count(DISTINCT message)
FROM ({{latest}}) failed(id, name, finished_at) LEFT JOIN LATERAL (
    SELECT error_type, left(message, 400) AS message FROM {FAILURE} WHERE workflow_id = failed.id
    ORDER BY id + 0 DESC LIMIT 1) failure ON true
GROUP BY 1, 2 ORDER BY 3 DESC, 5 DESC
"""


def by_error(workflows: Workflows) -> list[Group]:
    """The last `MAX_LISTED` of these that failed, by error and name, the commonest first."""
    failed = workflows.filter(state="failed").order_by("-finished_at")
    latest = failed.values_list("id", "name", "finished_at")[:MAX_LISTED]
    with planner.bounded(), suppress(EmptyResultSet), db.connection().cursor() as cursor:
        sql, params = latest.query.get_compiler(latest.db).as_sql()
        cursor.execute(GROUPS.format(latest=sql), params)
        return [Group(*row) for row in cursor.fetchall()]
    return []
