"""Each code of `why()`, with its evidence."""

import os
import socket
from uuid import uuid4

import pytest
from asgiref.sync import async_to_sync
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from django_durable_queues import Handle, Rate, WorkflowNotFound
from django_durable_queues.models import WorkflowStatus
from django_durable_queues.store import db, waits
from django_durable_queues.store.error import Error
from django_durable_queues.store.finish import again
from django_durable_queues.testing import advance, run_until_idle
from tests.app.workflows.basic import aecho, echo
from tests.app.workflows.flow import asks_why
from tests.support.claimant import Claimant, handle_in

pytestmark = pytest.mark.django_db


def says(handle, code, *parts):
    why = handle.why()
    assert why.code == code, why
    for part in parts:
        assert part in why.message
    return why


def fill(queue, count, **options):
    return echo.using(queue=queue, **options).enqueue_many([()] * count)


@pytest.mark.parametrize(
    ("state", "code", "evidence"),
    [
        ("enqueued", "no_worker", "runworkers --queue default"),
        ("delayed", "delayed", "(in 60 min)"),
        ("running", "running", f"{socket.gethostname()}:"),
        ("succeeded", "ended", "succeeded"),
        ("failed", "ended", "ValueError: boom"),
        ("cancelled", "ended", "cancelled"),
    ],
)
def test_each_state_has_an_answer(state, code, evidence):
    handle = handle_in(state, echo)
    says(handle, code, evidence)
    assert async_to_sync(handle.awhy)().code == code


def test_in_a_body_the_answer_is_replayed():
    handle = asks_why.enqueue()
    run_until_idle()
    advance(7201)
    run_until_idle()
    assert handle.result() == "delayed"


def test_a_missing_workflow_is_an_error():
    with pytest.raises(WorkflowNotFound):
        Handle(str(uuid4())).why()


def test_an_expired_workflow_says_so():
    says(echo.using(expires=-1).enqueue(), "ended", "expired")


def test_a_pause_comes_first_and_says_when_it_ends(declare):
    queue = declare()
    (handle,) = fill(queue, 1)
    queue.pause(until=7200.5)
    with timezone.override("Asia/Tokyo"):
        says(handle, "paused", "JST (in 2 h)")
    queue.pause()
    says(handle, "paused", "is paused. ", "queues resume q")


def test_workers_that_cannot_take_it_are_named():
    handle = echo.enqueue()
    Claimant(host="other", queues=["serial"])
    says(handle, "no_worker", "only other queues: other:")
    Claimant(host="dead").expire()
    says(handle, "no_worker", "lost their lease: dead:")
    Claimant(host="old", without=[echo])
    says(handle, "unknown_workflow", echo.name, "old:", "aliases")
    Claimant()
    says(handle, "ready")


def test_a_due_workflow_that_no_worker_has_moved_is_not_called_delayed():
    handle = echo.using(run_after=60).enqueue()
    says(handle, "delayed", "No live worker")
    WorkflowStatus.objects.update(due_at=timezone.now())
    says(handle, "no_worker")


@pytest.mark.parametrize(
    "limit", ["concurrency", "worker_concurrency", "host_concurrency", "partition_concurrency"]
)
def test_a_full_limit_names_who_holds_the_slots(declare, limit):
    queue = declare(**{limit: 5})
    handles = fill(queue, 7, partition_key="a" if limit == "partition_concurrency" else None)
    Claimant(host="box").claim("q", 5)
    holder = f"{echo.name} {handles[0].id} on box:{os.getpid()} for "
    why = says(handles[6], limit, f"{limit} of 5", holder, "and 2 more", "1 enqueued", "limit q")
    assert why.related == tuple(handle.id for handle in handles[:3])


def test_a_slot_that_a_dead_worker_holds_is_pointed_out():
    first, second = fill("mutex", 2)
    dead, _ = Claimant(), Claimant()
    dead.claim("mutex")
    dead.expire()
    says(second, "concurrency", "lease has expired")
    says(first, "running", "lease has expired", "back in line")


@pytest.mark.parametrize("limit", ["rate_limit", "partition_rate_limit"])
def test_a_rate_limit_says_when_its_window_opens(declare, limit):
    queue = declare(**{limit: [Rate(5, 1), Rate(2, 600)]})
    handles = fill(queue, 3, partition_key="a" if limit != "rate_limit" else None)
    Claimant().claim("q", 5)
    says(handles[2], "rate_limit", f"its {limit} of 5/1s + 2/600s", "(in 10 min)")


@pytest.mark.parametrize("limit", ["concurrency", "partition_concurrency"])
def test_an_ordered_line_names_the_workflow_whose_turn_it_is(declare, limit):
    queue = declare(**{limit: 1}, halt_on_failure=True)
    first, second, third = fill(queue, 3, partition_key="a" if limit != "concurrency" else None)
    worker = Claimant()
    says(first, "ready")
    says(second, "behind", first.id, "goes next")
    (claimed,) = worker.claim("q")
    says(second, limit, first.id, "It goes next")
    says(third, "behind", first.id, "has run on")
    worker.store(again(first.id, claimed.claim, 2, 600) | {"error": Error("Busy", "later")})
    says(first, "delayed", "Attempt 2", "Busy: later")
    says(second, "behind", first.id, "(in 10 min)")
    worker.promote(first)
    worker.fail(*worker.claim("q"))
    says(first, "ended", "halts its line")
    assert says(third, "behind", "halts the line", "1 enqueued").related == (first.id,)


def test_a_head_that_no_worker_knows_is_pointed_out():
    head, behind = aecho.using(queue="serial").enqueue(), *fill("serial", 1)
    Claimant(without=[aecho])
    says(behind, "behind", head.id, "no worker of this queue knows")


def test_busy_workers_are_told_apart_by_pool():
    (other,) = fill("heavy", 1)
    threaded, awaited, later = echo.enqueue(), aecho.enqueue(), aecho.enqueue()
    Claimant(threads=1, coroutines=1).claim("heavy")
    says(threaded, "workers_busy", other.id, "--threads")
    says(awaited, "ready")
    says(later, "behind", "2 enqueued workflows are ahead")


@pytest.mark.parametrize(
    ("kind", "key", "evidence"),
    [
        (None, "", "sleeps until"),
        ("message", "paid", "a message on the topic 'paid'"),
        ("event", "total", "the event 'total' of workflow"),
        ("end", "", "the end of workflow"),
    ],
)
def test_a_wait_says_what_it_is_for(kind, key, evidence):
    handle, other, worker = echo.enqueue(), echo.enqueue(), Claimant()
    (claimed,) = worker.claim()
    if kind:
        db.execute(*waits.suspend([(handle.id, 1, [[waits.Condition(kind, other.id, key)]])]))
    until = timezone.now().timestamp() + 600
    worker.store({"id": handle.id, "claim": claimed.claim, "state": "waiting", "until": until})
    says(handle, "waiting", evidence, "(in 10 min)")


def test_keys_and_errors_stay_text(declare):
    first, second = fill(declare(partition_concurrency=1), 2, partition_key="%(x)s\x1b[2J\n")
    worker = Claimant()
    (claimed,) = worker.claim("q")
    assert says(second, "partition_concurrency", r"'%(x)s\x1b[2J\n'").message.isprintable()
    worker.fail(claimed, ValueError("%s\t" * 10_000))
    message = says(first, "ended", r"%s\t").message
    assert message.isprintable()
    assert len(message) < 500


def test_it_takes_a_fixed_number_of_queries_and_leaves_the_transaction_as_it_was():
    def queries(count):
        handle = fill("three", count)[-1]
        Claimant().claim("three")
        with CaptureQueriesContext(connection) as captured:
            handle.why()
        return len(captured)

    with transaction.atomic():
        assert queries(2) == queries(50)
        assert db.execute("SHOW enable_seqscan") == [("on",)]
        assert WorkflowStatus.objects.count() == 52
