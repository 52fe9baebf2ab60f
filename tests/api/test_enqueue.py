"""Enqueueing, alone and in bulk."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from django.db import IntegrityError, connection, transaction

from django_durable_queues import (
    UnknownQueue,
    UnstorableValue,
    WorkflowNotFound,
    arguments,
    enqueue,
    enqueue_many,
    get_handle,
)
from django_durable_queues.models import WorkflowStatus
from django_durable_queues.store.enqueue import MAX_BATCH_ROWS
from tests.app.models import Note
from tests.app.workflows.basic import aecho, echo, heavy, work
from tests.support.claimant import ids
from tests.support.concurrent import elsewhere

pytestmark = pytest.mark.django_db(transaction=True)

NAIVE = datetime(2100, 1, 1)  # noqa: DTZ001


def row(handle):
    return WorkflowStatus.objects.get(id=handle.id)


def line():
    return [str(id) for id in WorkflowStatus.objects.order_by("rank").values_list("id", flat=True)]


def test_an_enqueue_stores_the_call():
    handle = enqueue(work, "label", gate=("a", 1))
    assert (handle.created, handle.status()) == (True, "enqueued")
    assert handle.id == str(UUID(handle.id))
    stored = row(handle)
    assert (stored.name, stored.queue, stored.priority) == (work.name, "default", 0)
    assert arguments.decode(stored.arguments) == (["label"], {"gate": ("a", 1)})


def test_others_see_an_enqueue_only_once_it_commits():
    with transaction.atomic():
        handle = echo.enqueue()
        assert handle.status() == "enqueued"
        assert elsewhere(line) == []
    assert elsewhere(line) == [handle.id]


def test_an_enqueue_rolls_back_with_its_savepoint():
    with transaction.atomic():
        kept = echo.enqueue()
        with transaction.atomic():
            lost = echo.enqueue()
            transaction.set_rollback(True)
    assert line() == [kept.id]
    with pytest.raises(WorkflowNotFound, match="rolled back"):
        lost.result()


def test_an_enqueue_follows_manual_transaction_management():
    transaction.set_autocommit(False)
    try:
        echo.enqueue()
        transaction.rollback()
        kept = echo.enqueue()
        transaction.commit()
    finally:
        transaction.rollback()
        transaction.set_autocommit(True)
    assert line() == [kept.id]


@pytest.mark.parametrize(("atomic_requests", "count"), [(True, 1), (False, 2)])
def test_atomic_requests_takes_back_the_enqueue_of_a_failed_view(
    client, monkeypatch, atomic_requests, count
):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", atomic_requests)
    id = client.get("/enqueue?value=a").json()["id"]
    with pytest.raises(RuntimeError, match="The view failed"):
        client.get("/enqueue?value=b&fail")
    assert get_handle(id).status() == "enqueued"
    assert len(line()) == count


def test_using_returns_a_changed_copy():
    echo.enqueue()
    urgent = echo.using(queue=heavy, priority=100)
    moved = urgent.using(queue="serial")
    rows = [row(each.enqueue()) for each in (moved, urgent, echo, urgent.using(priority=0))]
    assert [(each.queue, each.priority) for each in rows] == [
        ("serial", 100),
        ("heavy", 100),
        ("default", 0),
        ("heavy", 0),
    ]


@pytest.mark.parametrize("delay", [3600, timedelta(hours=1)])
def test_a_duration_counts_from_the_enqueue(delay):
    later = echo.using(run_after=delay)
    with transaction.atomic():
        rows = [row(later.enqueue()), row(later.enqueue())]
    assert {(each.state, each.due_at - each.created_at) for each in rows} == {
        ("delayed", timedelta(hours=1))
    }
    assert rows[0].due_at < rows[1].due_at


def test_the_last_run_after_wins():
    moment = NAIVE.replace(tzinfo=UTC)
    assert row(echo.using(run_after=5).using(run_after=moment).enqueue()).due_at == moment
    assert echo.using(run_after=moment).using(run_after=0).enqueue().status() == "enqueued"


@pytest.mark.parametrize("past", [0, -5, datetime(2000, 1, 1, tzinfo=UTC)])
def test_a_run_after_that_has_passed_means_now(past):
    assert echo.using(run_after=past).enqueue().status() == "enqueued"


def test_without_use_tz_a_naive_run_after_is_in_the_default_time_zone(settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    assert row(echo.using(run_after=NAIVE).enqueue()).due_at == NAIVE


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"queue": "Serail"}, UnknownQueue, "'Serail' is declared. Did you mean 'serial'"),
        ({"queue": "zzz"}, UnknownQueue, "Choose from: .*default"),
        ({"priority": 101}, ValueError, "priority must be at most 100"),
        ({"priority": -101}, ValueError, "priority must be at least -100"),
        ({"priority": 1.5}, TypeError, "priority must be a whole number"),
        ({"run_after": NAIVE}, ValueError, "run_after is the naive datetime"),
        ({"run_after": "soon"}, TypeError, "run_after must be"),
        ({"run_after": float("nan")}, ValueError, "run_after must be"),
        ({"idempotency_key": ""}, ValueError, "idempotency_key must have 1 to 255"),
        ({"idempotency_key": "k" * 256}, ValueError, "idempotency_key must have 1 to 255"),
        ({"idempotency_key": "a\0"}, ValueError, "idempotency_key cannot hold NUL"),
        ({"idempotency_key": 1.5}, TypeError, "idempotency_key must be a string"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(options, error, message):
    with pytest.raises(error, match=message):
        echo.using(**options).enqueue()
    assert line() == []


@pytest.mark.parametrize(
    ("args", "kwargs", "error", "message"),
    [
        ((), {}, TypeError, r"basic.work\(label.*missing a required argument: 'label'"),
        ((1, 2, 3, 4), {}, TypeError, "too many positional arguments"),
        ((1,), {"gat": 1}, TypeError, "unexpected keyword argument 'gat'"),
        ((1,), {"label": 1}, TypeError, "multiple values for argument 'label'"),
        ((Note(pk=1),), {}, UnstorableValue, r"args\[0\] has the type Note.*Pass its pk"),
        (("x" * 2**24,), {}, UnstorableValue, "larger than MAX_PAYLOAD_BYTES"),
    ],
)
def test_bad_arguments_are_named_and_leave_the_transaction_usable(args, kwargs, error, message):
    with transaction.atomic():
        with pytest.raises(error, match=message):
            work.enqueue(*args, **kwargs)
        kept = echo.enqueue()
    assert line() == [kept.id]


def test_an_undecorated_function_is_refused():
    with pytest.raises(TypeError, match="Decorate it with @workflow"):
        enqueue(echo.function)


def test_enqueue_many_keeps_the_order_across_batches():
    handles = echo.enqueue_many((n,) for n in range(MAX_BATCH_ROWS + 2))
    assert line() == ids(handles)
    assert arguments.decode(row(handles[-1]).arguments) == ([MAX_BATCH_ROWS + 1], {})


def test_prepared_calls_mix_workflows_and_options():
    calls = [echo.using(run_after=60).prepare(1), aecho.using(queue=heavy).prepare(value=2)]
    assert line() == []
    assert [(each.name, each.queue, each.state) for each in map(row, enqueue_many(calls))] == [
        (echo.name, "default", "delayed"),
        (aecho.name, "heavy", "enqueued"),
    ]


def test_a_prepared_call_keeps_its_arguments_as_they_were():
    value = [1]
    call = echo.prepare(value)
    value.append(2)
    assert arguments.decode(row(enqueue_many([call])[0]).arguments) == ([[1]], {})


def test_enqueue_many_of_nothing_makes_no_query(django_assert_num_queries):
    with django_assert_num_queries(0):
        assert echo.enqueue_many([]) == enqueue_many([]) == []


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        ("text", TypeError, r"Call 1: Expected a tuple of arguments, such as \('text',\)"),
        ((1, 2), TypeError, "Call 1: .*too many positional arguments"),
        ((1j,), UnstorableValue, r"Call 1: args\[0\] has the type complex"),
    ],
)
def test_one_bad_call_is_named_and_stops_them_all(bad, error, message):
    with pytest.raises(error, match=message):
        echo.enqueue_many([(0,), bad, (2,)])
    assert line() == []


def test_one_bad_prepared_call_stops_them_all():
    with pytest.raises(UnknownQueue):
        enqueue_many([echo.prepare(), echo.using(queue="nowhere").prepare()])
    with pytest.raises(TypeError, match=r"takes what workflow.prepare\(\) returns"):
        enqueue_many([echo.prepare(), (1,)])
    assert line() == []


def test_a_last_batch_that_the_database_refuses_takes_back_the_first():
    calls = [echo.prepare()] * MAX_BATCH_ROWS + [echo.using(priority=7).prepare()]
    alter = f"ALTER TABLE {WorkflowStatus._meta.db_table}"
    connection.cursor().execute(f"{alter} ADD CONSTRAINT no_seven CHECK (priority <> 7)")
    try:
        with pytest.raises(IntegrityError, match="no_seven"):
            enqueue_many(calls)
    finally:
        connection.cursor().execute(f"{alter} DROP CONSTRAINT no_seven")
    assert line() == []
