"""Schedules. A tick's enqueue commits with the move to the next tick, so it happens once."""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.db.models import Min, Q
from django.db.models.functions import Now
from django.utils import timezone

from .. import arguments
from ..cron import Cron
from ..models import ENDED, Schedule, Worker, WorkflowStatus
from . import clock, db
from .enqueue import insert
from .sql import SCHEDULE, Statement, to_json
from .wake import SURVEY, execute_and_wake

logger = logging.getLogger("django_durable_queues")

BATCH = 100
# A tick is missed if no live worker had started by its time, or if it is this late.
LATE = timedelta(minutes=1)

PUT = f"""
INSERT INTO {SCHEDULE} AS old
    (name, cron, timezone, catch_up, overlap, options, arguments, declared, next_at)
VALUES (%(name)s, %(cron)s, %(timezone)s, %(catch_up)s, %(overlap)s, %(options)s, %(arguments)s,
    %(declared)s, %(next_at)s)
ON CONFLICT (name) DO UPDATE SET
    cron = excluded.cron, timezone = excluded.timezone, catch_up = excluded.catch_up,
    overlap = excluded.overlap, options = excluded.options, arguments = excluded.arguments,
    declared = excluded.declared,
    next_at = CASE WHEN (old.cron, old.timezone) = (excluded.cron, excluded.timezone)
        THEN old.next_at ELSE excluded.next_at END
"""
DELETE = f"DELETE FROM {SCHEDULE} WHERE name = %(name)s RETURNING true"


class Definition(TypedDict):
    cron: str
    timezone: str
    catch_up: str
    overlap: str
    options: dict[str, Any]
    arguments: str


def put(name: str, definition: Definition, declared: bool) -> None:
    """Create or change a schedule. It keeps its next tick unless its times have changed."""
    cron = Cron(definition["cron"], definition["timezone"])
    params = {
        **definition,
        "name": name,
        "options": to_json(definition["options"]),
        "declared": declared,
        "next_at": next(cron.after(clock.aware(clock.now()))),
    }
    execute_and_wake(Statement(PUT, params), [SURVEY])


def delete(name: str) -> bool:
    return bool(db.execute(DELETE, {"name": name}, prepare=True))


def redeclare() -> None:
    """Follow the live workers' code, and the newest one's where they differ."""
    db.execute("SELECT pg_advisory_xact_lock(%(table)s::regclass::int, 0)", {"table": SCHEDULE})
    declared: dict[str, Definition] = {}
    for (each,) in Worker.objects.order_by("started_at").values_list("schedules"):
        declared |= each
    stored = {
        row.pop("name"): row
        for row in Schedule.objects.filter(declared=True).values(
            "name", *Definition.__annotations__
        )
    }
    for name, definition in declared.items():
        if stored.get(name) != definition:
            put(name, definition, declared=True)
    for name in stored.keys() - declared.keys():
        # Otherwise it may belong to workers that are only down, which will catch up on it.
        if Worker.objects.filter(workflows__has_key=stored[name]["options"]["name"]).exists():
            delete(name)


def fire(declared: Collection[str]) -> None:
    """Enqueue the ticks that are due. A schedule from code needs a worker with that code."""
    due = Schedule.objects.filter(Q(declared=False) | Q(name__in=declared), next_at__lte=Now())
    with db.atomic():
        schedules = list(due.order_by("next_at").select_for_update(skip_locked=True)[:BATCH])
        now = clock.aware(clock.now())
        live = Worker.objects.filter(lease_expires_at__gt=Now())
        watched_since = clock.aware(live.aggregate(since=Min("started_at"))["since"] or now)
        for schedule in schedules:
            try:
                with db.atomic():
                    _fire(schedule, now, max(watched_since, now - LATE))
            except OperationalError, InterfaceError:
                raise
            except Exception:
                # Such as a time zone that this host lacks. It must not stop every worker.
                logger.exception(
                    "Could not run the schedule %r. Trying again later.", schedule.name
                )
                Schedule.objects.filter(name=schedule.name).update(next_at=now + LATE)


def _fire(schedule: Schedule, now: datetime, missed_before: datetime) -> None:
    cron = Cron(schedule.cron, schedule.timezone)
    tick = clock.aware(schedule.next_at)
    if tick < missed_before and schedule.catch_up == "latest":
        tick = cron.latest(tick, now)
    elif tick < missed_before and schedule.catch_up == "none":
        tick = next(cron.after(missed_before))
    due: list[datetime] = []
    following = cron.after(tick)
    while tick <= now and len(due) < BATCH:
        due.append(tick)
        tick = next(following)
    if schedule.overlap == "skip":
        last = WorkflowStatus.objects.filter(Q(id=schedule.last_workflow_id))
        due = [] if last.exclude(state__in=ENDED).exists() else due[:1]
    if due:
        _enqueue(schedule, due)
    schedule.next_at = tick
    schedule.save(update_fields=["next_at", "last_at", "last_workflow"], using=schedule._state.db)


def _enqueue(schedule: Schedule, ticks: list[datetime]) -> str:
    times = [tick.astimezone(ZoneInfo(schedule.timezone)) for tick in ticks]
    if not settings.USE_TZ:
        times = [timezone.make_naive(time, timezone.get_default_timezone()) for time in times]
    calls = [arguments.prepend(time, schedule.arguments) for time in times]
    id, _ = insert([schedule.options] * len(calls), calls)[-1]
    schedule.last_workflow_id, schedule.last_at = id, ticks[-1]
    return id


def trigger(name: str) -> str | None:
    """Enqueue a run for the present time, apart from the ticks. None if there is no schedule."""
    with db.atomic():
        if schedule := Schedule.objects.select_for_update().filter(name=name).first():
            id = _enqueue(schedule, [clock.aware(clock.now())])
            schedule.save(update_fields=["last_at", "last_workflow"], using=schedule._state.db)
            return id
    return None
