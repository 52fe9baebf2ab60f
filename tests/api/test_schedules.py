"""Cron lines, the policies for missed and overlapping ticks, and firing each tick once."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest
from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.utils import timezone

from django_durable_queues import (
    adelete_schedule,
    arguments,
    aset_schedule,
    atrigger_schedule,
    delete_schedule,
    schedule,
    set_schedule,
    trigger_schedule,
    workflow,
)
from django_durable_queues.api import registry
from django_durable_queues.cron import Cron
from django_durable_queues.models import Schedule, Worker, WorkflowStatus
from django_durable_queues.store.schedules import fire
from tests.app.workflows.flow import scheduled
from tests.support import journal
from tests.support.claimant import Claimant
from tests.support.concurrent import uncommitted
from tests.support.declarations import temporary_declarations

pytestmark = pytest.mark.django_db

YEAR = timezone.now().year


@pytest.fixture(autouse=True)
def _own_declarations():
    with temporary_declarations(), patch.dict(registry.schedules):
        yield


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def enqueued_times():
    rows = WorkflowStatus.objects.order_by("position")
    return [arguments.decode(row.arguments)[0][0] for row in rows]


def miss_years(count):
    Schedule.objects.update(next_at=utc(YEAR - count + 1, 1, 1))


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("@daily", [1, 2, 3]),
        (" @Weekly ", [7, 14, 21]),
        ("  0   0 * *\tMON-fri", [1, 2, 3, 4, 5, 8]),
        ("0 0 * * 7", [7, 14]),
        ("0 0 * * Sat-Sun", [6, 7, 13]),
        ("0 0 * January Tuesday, thursday", [2, 4, 9]),
        ("0 0 0 */10 * *", [1, 11, 21]),
    ],
)
def test_cron_works_as_people_type_it(line, days):
    ticks = Cron.parse(line, None).after(utc(2023, 12, 31, 12))
    assert list(islice(ticks, len(days))) == [utc(2024, 1, day) for day in days]


@pytest.mark.parametrize("zone", ["America/New_York", " america/new york", ZoneInfo("US/Eastern")])
def test_a_time_zone_works_as_people_type_it(zone):
    assert next(Cron.parse("@daily", zone).after(utc(2024, 1, 1))) == utc(2024, 1, 1, 5)


@pytest.mark.parametrize("line", ["30 2 * * *", "15 30 2 * * *"])
@pytest.mark.parametrize("eve", [utc(2027, 3, 27), utc(2027, 10, 30)], ids=["spring", "autumn"])
def test_a_daily_tick_comes_once_on_the_day_of_each_clock_change(line, eve):
    cron = Cron.parse(line, "Europe/Berlin")
    ticks = list(islice(cron.after(eve), 3))
    assert [tick.day for tick in ticks] == [(eve + timedelta(days)).day for days in range(3)]
    # Whenever a worker looks, even inside the hour that repeats or is left out.
    for minutes in range(22 * 60, 28 * 60, 10):
        now = eve + timedelta(minutes=minutes, seconds=5)
        assert next(cron.after(now)) == min(tick for tick in ticks if tick > now)
        assert cron.latest(ticks[0], now) == max(tick for tick in ticks if tick <= now)


@pytest.mark.parametrize("eve", [utc(2027, 3, 27, 22), utc(2027, 10, 30, 22)])
def test_an_hourly_tick_keeps_its_pace_through_a_clock_change(eve):
    ticks = islice(Cron.parse("@hourly", "Europe/Berlin").after(eve), 6)
    assert {later - earlier for earlier, later in pairwise(ticks)} == {timedelta(hours=1)}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cron": "61 * * * *"}, r"'61 \* \* \* \*' is not a cron line: Bad minute"),
        ({"cron": "* * *"}, "Wrong number of fields"),
        ({"cron": "@reboot"}, "one of @yearly"),
        ({"cron": "0 0 31 2 *"}, "is not a cron line"),
        ({"cron": "0 0 */20 * 1L"}, "it never fires"),
        ({"timezone": "Europe/Berlinn"}, "not a time zone. Did you mean 'Europe/Berlin'"),
        ({"timezone": "Europe"}, "not a time zone"),
        ({"catch_up": "some"}, "catch_up cannot be 'some'. Choose from: latest, all, none"),
        ({"overlap": "queue"}, "overlap cannot be 'queue'"),
        ({"args": [1, 2, 3]}, "passes the scheduled time first"),
        ({"args": "ab"}, "args must be a list or a tuple"),
        ({"name": ""}, "A schedule's name must have"),
        ({"workflow": print}, "is not a workflow"),
        ({"workflow": scheduled.using(idempotency_key=1)}, "only one tick would run"),
        ({"workflow": scheduled.using(expires=utc(2100, 1, 1))}, "must be durations"),
        ({"workflow": scheduled.using(queue="keyed")}, "needs a partition_key"),
    ],
)
def test_a_bad_schedule_is_refused_by_name(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        set_schedule(**{"name": "s", "workflow": scheduled, "cron": "@daily", **given})
    assert not Schedule.objects.exists()


@pytest.mark.parametrize(
    ("policies", "years_ago"),
    [
        ({}, [0]),
        ({"catch_up": "all"}, [2, 1, 0]),
        ({"catch_up": "none"}, []),
        ({"catch_up": "all", "overlap": "skip"}, [2]),
    ],
)
def test_missed_ticks_follow_catch_up(policies, years_ago):
    set_schedule("s", scheduled, "@yearly", **policies)
    miss_years(3)
    fire([])
    fire([])
    assert enqueued_times() == [utc(YEAR - ago, 1, 1) for ago in years_ago]
    assert Schedule.objects.get().next_at == utc(YEAR + 1, 1, 1)


def test_a_long_backlog_of_ticks_is_enqueued_in_batches_with_none_lost():
    set_schedule("s", scheduled, "@yearly", catch_up="all")
    miss_years(150)
    fire([])
    assert len(enqueued_times()) < 150
    fire([])
    assert [time.year for time in enqueued_times()] == list(range(YEAR - 149, YEAR + 1))


def test_a_tick_that_a_live_worker_sees_a_little_late_is_not_missed():
    Claimant()
    Worker.objects.update(started_at=utc(2000, 1, 1))
    set_schedule("s", scheduled, "@yearly", catch_up="none")
    Schedule.objects.update(next_at=timezone.now() - timedelta(seconds=5))
    fire([])
    assert len(enqueued_times()) == 1


@pytest.mark.parametrize(("overlap", "runs"), [("allow", [1, 2, 3]), ("skip", [1, 1, 2])])
def test_a_tick_during_the_last_run_follows_overlap(overlap, runs):
    def tick():
        miss_years(1)
        fire([])
        return WorkflowStatus.objects.count()

    worker = Claimant()
    set_schedule("s", scheduled, "@yearly", overlap=overlap)
    counts = [tick()]
    (claimed,) = worker.claim()
    counts.append(tick())
    worker.fail(claimed)
    assert [*counts, tick()] == runs


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("commit", [True, False])
def test_a_tick_is_enqueued_once_though_its_first_worker_may_die(commit):
    set_schedule("s", scheduled, "@yearly")
    miss_years(1)
    with uncommitted(lambda: fire([]), commit):
        fire([])
    fire([])
    assert enqueued_times() == [utc(YEAR, 1, 1)]


def test_a_schedule_that_cannot_fire_stops_no_other(caplog):
    for name in ("broken", "sound"):
        set_schedule(name, scheduled, "@yearly")
    miss_years(1)
    Schedule.objects.filter(name="broken").update(timezone="Mars/Olympus")
    fire([])
    assert len(enqueued_times()) == 1
    assert "'broken'" in caplog.text
    assert not Schedule.objects.filter(next_at__lte=timezone.now()).exists()


def test_a_run_time_schedule_carries_its_options_and_arguments():
    keyed = scheduled.using(queue="keyed", partition_key=7, labels="nightly", expires=60)
    async_to_sync(aset_schedule)("s", keyed, "@daily", timezone="Asia/Tokyo", kwargs={"label": {1}})
    next_at = Schedule.objects.get().next_at
    handle = async_to_sync(atrigger_schedule)("s")
    (claimed,) = Claimant().claim("keyed")
    (when,), keywords = arguments.decode(claimed.arguments)
    assert (claimed.id, keywords) == (handle.id, {"label": {1}})
    assert when.utcoffset() == timedelta(hours=9)
    assert (next_at.hour, Schedule.objects.get().next_at) == (15, next_at)
    assert [async_to_sync(adelete_schedule)("s") for _ in range(2)] == [True, False]
    with pytest.raises(LookupError, match="No schedule is named 's'"):
        trigger_schedule("s")


def test_setting_a_schedule_again_keeps_a_due_tick_unless_its_times_change():
    set_schedule("s", scheduled, "@yearly")
    miss_years(1)
    set_schedule("s", scheduled, "0 0 1 1 *", args=["new"])
    assert Schedule.objects.get().next_at == utc(YEAR, 1, 1)
    set_schedule("s", scheduled, "@monthly")
    assert Schedule.objects.get().next_at > timezone.now()


def test_a_schedule_rolls_back_with_its_caller():
    with transaction.atomic():
        set_schedule("s", scheduled, "@daily")
        transaction.set_rollback(True)
    assert not Schedule.objects.exists()


def test_without_use_tz_the_time_is_naive(settings):
    settings.USE_TZ = False
    set_schedule("s", scheduled, "@yearly")
    miss_years(1)
    fire([])
    assert enqueued_times() == [utc(YEAR, 1, 1).replace(tzinfo=None)]


def test_declared_schedules_follow_the_code_through_a_deploy():
    def crons():
        return dict(Schedule.objects.values_list("name", "cron"))

    report = workflow(name="report")(scheduled.function)
    schedule("@monthly")(schedule("@yearly")(report))
    old = Claimant()
    assert crons() == {"report": "0 0 1 1 *", "report #2": "0 0 1 * *"}
    for change in (
        lambda: delete_schedule("report"),
        lambda: set_schedule("report", report, "@daily"),
    ):
        with pytest.raises(ValueError, match="declared in code"):
            change()
    with pytest.raises(ImproperlyConfigured, match="Two schedules"):
        schedule("@daily", name="report")(scheduled)

    registry.schedules.clear()
    schedule("@daily", name="report")(report)
    new = Claimant()
    assert crons() == {"report": "0 0 * * *", "report #2": "0 0 1 * *"}
    old.leave()
    new.leave()
    assert crons() == {"report": "0 0 * * *"}

    miss_years(1)
    fire([])
    assert not enqueued_times()
    fire(["report"])
    assert len(enqueued_times()) == 1


def test_competing_workers_enqueue_each_tick_once_through_a_restart(fleet):
    def ticks(name):
        return sorted(
            datetime.fromisoformat(at) for label, at in journal.labels("tick") if label == name
        )

    first = fleet.start(processes=3, SCHEDULE="* * * * * *")
    set_schedule("set", scheduled, "* * * * * *", args=["set"], catch_up="all")
    journal.until(lambda: len(ticks("set")) >= 2)
    first.terminate()
    first.wait(30)
    fleet.start(SCHEDULE="* * * * * *")
    restarted = timezone.now()
    journal.until(lambda: min(ticks("set")[-1], ticks("declared")[-1]) > restarted)
    for name in ("set", "declared"):
        gaps = {later - earlier for earlier, later in pairwise(ticks(name))}
        assert gaps == {timedelta(seconds=1)}
