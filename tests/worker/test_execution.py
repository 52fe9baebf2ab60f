"""What becomes of a body's return value, error and leftovers."""

import asyncio
import math
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from asgiref.sync import async_to_sync
from django.db import connection, transaction

from django_durable_queues import WorkflowCancelled
from django_durable_queues.models import Failure, WorkflowStatus
from tests.app.models import Note
from tests.app.workflows import basic
from tests.app.workflows.basic import aecho, awork, echo, fail, flaky, work
from tests.support import journal
from tests.support.fleet import is_dead
from tests.support.handles import failure
from tests.support.journal import started, until


def test_values_come_back_equal(fleet):
    value = {"text": "a\0b\ud800é", 1: (10**100, Decimal("1.10")), "at": datetime.now(UTC)}
    handles = [
        body.enqueue(v) for v in (value, math.nan, "x" * 5_000_000) for body in (echo, aecho)
    ]
    fleet.burst()
    results = [handle.result(0) for handle in handles]
    assert results[:2] == [value, value]
    assert all(map(math.isnan, results[2:4]))
    assert results[4:] == ["x" * 5_000_000] * 2


def test_an_error_is_stored_and_logged_as_text(fleet):
    handle = fail.enqueue("nul\0 \ud800 \x1b[31m\nforged")
    log = fleet.burst().log
    error = failure(handle)
    assert (error.error_type, error.message) == ("ValueError", "nul\\x00 \\ud800 \\x1b[31m\nforged")
    assert "in fail\n" in error.traceback
    assert "\x1b" not in log
    assert "\nforged" not in log


def test_a_misbehaving_body_fails_alone(fleet):
    expected = {
        "exit": "SystemExit: 3",
        "interrupt": "KeyboardInterrupt",
        "unprintable": "Unprintable",
        "unstorable": "UnstorableValue: result['a'][0] has the type object",
        "atomic": "TransactionLeftOpen",
        "begin": "TransactionLeftOpen",
        "bad sql": "ProgrammingError",
    }
    only_async = {"exit in a task": "SystemExit", "cancels itself": "CancelledError"}
    supervisor = fleet.start("--threads", 1, "--coroutines", 1)
    pids = supervisor.workers
    for body, neighbour, cases in [
        (basic.misbehave, basic.note, expected),
        (basic.amisbehave, basic.anote, expected | only_async),
    ]:
        for how, text in cases.items():
            assert str(failure(body.enqueue(how))).startswith(text)
            neighbour.enqueue("fine").result(30)
    assert set(Note.objects.values_list("text", flat=True)) == {"fine"}
    assert supervisor.workers == pids


def test_a_row_that_cannot_be_decoded_fails_alone(fleet):
    handles = echo.enqueue_many([(1,), (2,), (3,)])
    WorkflowStatus.objects.filter(id=handles[1].id).update(arguments="[1,{")
    fleet.burst()
    assert failure(handles[1]).error_type == "JSONDecodeError"
    assert [handles[0].result(0), handles[2].result(0)] == [1, 3]


def test_an_outcome_that_the_database_refuses_fails_alone(fleet):
    handles = echo.enqueue_many([(n,) for n in range(10)])
    alter = f"ALTER TABLE {WorkflowStatus._meta.db_table}"
    connection.cursor().execute(f"{alter} ADD CONSTRAINT no_five CHECK (result <> '[1,5]')")
    try:
        fleet.burst()
    finally:
        connection.cursor().execute(f"{alter} DROP CONSTRAINT no_five")
    assert "no_five" in failure(handles.pop(5)).message
    assert [handle.result(0) for handle in handles] == [0, 1, 2, 3, 4, 6, 7, 8, 9]


def test_retries(fleet):
    fleet.start()
    recovers, exhausted = flaky.enqueue("a", 2), flaky.enqueue("b", 4)
    assert recovers.result(30) == 3
    assert failure(exhausted).message == "try 3"
    assert failure(flaky.enqueue("c", 1, "KeyError")).error_type == "KeyError"
    times = [entry.time for entry in journal.read("start") if entry.label == "a"]
    assert min(times[1] - times[0], times[2] - times[1]) >= 0.05
    assert exhausted.retry()
    assert exhausted.result(30) == 5
    attempts = Failure.objects.filter(workflow=exhausted.id).order_by("id")
    assert [each.attempt for each in attempts] == [1, 2, 3, 4]


def test_run_after_is_neither_early_nor_left_to_the_poll(fleet):
    fleet.start()
    due = datetime.now(UTC) + timedelta(seconds=0.5)
    handle = echo.using(run_after=due).enqueue()
    handle.result(30)
    assert WorkflowStatus.objects.get().started_at >= due


def test_no_time_zone_or_language_passes_between_bodies(fleet):
    handles = basic.changes_locale.enqueue_many([(), ()])
    fleet.burst("--threads", 1)
    assert [handle.result(0) for handle in handles] == [["UTC", "en-us"]] * 2


def test_signals_fire_and_observers_that_raise_change_nothing(fleet):
    handles = [flaky.using(queue="serial").enqueue("a", 1), aecho.using(queue="serial").enqueue(7)]
    fleet.start(OBSERVERS=1)
    assert [handle.result(30) for handle in handles] == [2, 7]
    seen = until(lambda: len(labels := journal.labels("signal")) == 6 and labels)
    assert [flaky.name, "started", "running", 1] in seen
    assert [flaky.name, "succeeded", "succeeded", 2] in seen
    assert [aecho.name, "started", "running", 1] in seen
    assert sum(state == "delayed" for _, state, _, _ in seen) == 1


def test_a_workflow_is_found_wherever_it_is_in_an_app(fleet):
    from tests.app.elsewhere import found

    handle = found.enqueue()
    fleet.burst()
    assert handle.result(0) == "found"


def test_many_async_waiters_share_a_connection(fleet):
    handles = work.enqueue_many((n, 0, "go") for n in range(200))
    fleet.start()

    async def wait():
        waiting = asyncio.gather(*(handle.aresult(30) for handle in handles))
        with pytest.raises(TimeoutError):
            await handles[0].aresult(0.2)
        journal.open_gate("go")
        return await waiting

    assert len(async_to_sync(wait)()) == 200
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")
        assert cursor.fetchone()[0] <= 4


@pytest.mark.parametrize("body", [basic.until_cancelled, awork])
def test_a_running_body_is_told_of_its_cancel(fleet, body):
    fleet.start()
    handle = body.enqueue("a", *[100] * body.is_async)
    started()
    assert handle.cancel()
    with pytest.raises(WorkflowCancelled):
        handle.result(30)
    assert journal.labels("end") == ["a"]


@pytest.mark.parametrize("body", [work, basic.blocks_a_thread])
def test_a_cancelled_body_keeps_its_slot_until_it_stops(fleet, body):
    fleet.start()
    first = body.using(queue="serial").enqueue("first", gate="go")
    second = work.using(queue="serial").enqueue("second")
    started()
    first.cancel()
    with pytest.raises(TimeoutError):
        second.result(0.5)
    assert first.status() == "running"
    journal.open_gate("go")
    second.result(30)
    assert (first.status(), journal.peak()) == ("cancelled", 1)


def test_a_cancelled_body_that_never_stops_has_its_process_replaced(fleet):
    supervisor = fleet.start("--shutdown-timeout", 0.2, poll=0.1)
    stuck = work.using(queue="serial").enqueue("stuck", gate="never")
    neighbour = work.enqueue("neighbour", gate="go")
    old = started(2)[0].pid
    stuck.cancel()
    until(lambda: len(supervisor.workers) == 2)
    assert work.enqueue("new").result(30) != old
    assert stuck.status() == "running"
    journal.open_gate("go")
    assert neighbour.result(30) == old
    work.using(queue="serial").enqueue("next").result(30)
    assert (stuck.status(), is_dead(old)) == ("cancelled", True)


def test_an_open_transaction_that_cancelled_holds_up_no_worker(fleet):
    handle = work.using(queue="serial").enqueue("a")
    fleet.start("--queue", "default")
    with pytest.raises(ZeroDivisionError), transaction.atomic():  # noqa: PT012
        handle.cancel()
        fleet.burst()
        raise ZeroDivisionError
    assert handle.status() == "succeeded"


def test_what_is_cancelled_in_the_transaction_that_enqueued_it_never_runs(fleet):
    fleet.start(poll=0.001)
    for n in range(30):
        with transaction.atomic():
            work.enqueue(n).cancel()
    work.enqueue("last").result(30)
    assert journal.labels("start") == ["last"]
