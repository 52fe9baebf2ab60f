"""One workflow's row in one prepared statement, for those who poll it."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from .. import db
from ..sql import WORKFLOW
from ..status import STATE


class Summary(NamedTuple):
    # As `Handle.status` gives it. The other fields are columns.
    state: str
    name: str
    queue: str
    priority: int
    arguments: str
    result: str | None
    attempt: int
    claim: int
    worker_id: UUID | None
    last_worker: UUID | None
    created_at: datetime
    due_at: datetime | None
    first_started_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None


SUMMARY = f"SELECT {STATE}, {', '.join(Summary._fields[1:])} FROM {WORKFLOW} w WHERE id = %(id)s"


def summary(id: str) -> Summary | None:
    rows = db.execute(SUMMARY, {"id": id}, prepare=True)
    return Summary._make(map(_as_the_orm_gives, rows[0])) if rows else None


def _as_the_orm_gives(value: object) -> object:
    if isinstance(value, datetime) and value.tzinfo and not settings.USE_TZ:
        return timezone.make_naive(value, timezone.get_default_timezone())
    return value
