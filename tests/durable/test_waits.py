"""Waits, messages, reports, children and hooks."""

from datetime import timedelta
from uuid import uuid4

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from django.utils import timezone

import django_durable_queues as dq
from django_durable_queues.models import Step, WorkflowStatus
from django_durable_queues.store import db, waits
from django_durable_queues.store.prune import prune
from tests.app.workflows import durable
from tests.app.workflows.basic import echo, work
from tests.support import journal
from tests.support.claimant import Claimant
from tests.support.concurrent import uncommitted
from tests.support.handles import failure, waiting
from tests.support.journal import until


def test_a_sleep_frees_its_thread_and_slot_and_is_never_short(fleet):
    fleet.start("--threads", 1)
    handle = waiting(durable.naps.using(queue="mutex").enqueue("a", 2))
    work.using(queue="mutex").enqueue("other").result(30)
    handle.result(30)
    before, after = journal.read("effect")
    assert after.time - before.time >= 2
    assert journal.read("end")[0].time < after.time


def test_a_sleeper_keeps_its_turn_in_an_ordered_queue(fleet):
    naps = durable.naps.using(queue="serial")
    naps.enqueue("a", timezone.now() + timedelta(seconds=3))
    last = naps.enqueue("b", 0)
    fleet.start()
    last.result(30)
    assert journal.labels("effect") == ["a before", "a after", "b before", "b after"]


def test_catching_the_unwinding_cannot_corrupt_the_history(fleet):
    fleet.start()
    handle = waiting(durable.swallows.enqueue())
    handle.send("real")
    assert handle.result(30) == "real"
    assert journal.labels("effect") == ["real"]


def test_messages_arrive_once_in_order_by_topic_and_only_if_committed(fleet):
    handle = durable.receives.enqueue(3, "t")
    handle.send(1, "t", idempotency_key="k")
    handle.send("other topic")
    fleet.start()
    waiting(handle)
    with transaction.atomic():
        handle.send("rolled back", "t")
        transaction.set_rollback(True)
    handle.send("repeat", "t", idempotency_key="k")
    with transaction.atomic():
        handle.send(None, "t")
        handle.send((3,), "t")
    assert handle.result(30) == [1, None, (3,)]
    handle.send("repeat", "t", idempotency_key="k")
    with pytest.raises(dq.WorkflowFinished, match="succeeded"):
        handle.send(4, "t")
    with pytest.raises(dq.WorkflowNotFound):
        dq.Handle(str(uuid4())).send(4)


@pytest.mark.parametrize("timeout", [0, 0.1, 1.2])
def test_a_receive_times_out_and_waits_afresh_when_retried(fleet, timeout):
    handle = durable.receives.enqueue(1, timeout=timeout)
    fleet.start()
    assert failure(handle).error_type == "TimeoutError"
    with transaction.atomic():
        handle.retry()
        handle.send("late")
    assert handle.result(30) == ["late"]


def test_events_progress_and_streams(fleet):
    handle = durable.reports.enqueue()
    assert handle.progress() is None
    with pytest.raises(TimeoutError):
        handle.get_event("state", 0.01)
    fleet.start()
    stream = handle.stream("log", 30)
    assert [next(stream) for _ in range(3)] == [0, 1, 2]
    assert waiting(handle).progress() == (3, 3)
    assert durable.follows.enqueue(handle.id).result(30) == ["begun", None, None]
    assert list(stream) == ["last"]

    async def read():
        return [await handle.aget_event("state"), *[item async for item in handle.astream("log")]]

    assert async_to_sync(read)() == ["done", 0, 1, 2, "last"]
    with pytest.raises(dq.EventNotSet):
        handle.get_event("never")


def test_a_body_waits_for_an_event_of_a_workflow_that_has_not_started(fleet):
    fleet.start("--queue", "default")
    follower = waiting(durable.follows.enqueue(durable.reports.using(queue="heavy").enqueue().id))
    fleet.start("--queue", "heavy")
    assert follower.result(30) == ["begun", None, None]


def test_a_parent_and_its_children_share_one_slot_and_it_wakes_once(fleet):
    fleet.start(processes=2)
    assert durable.fans_out.using(queue="mutex").enqueue(200, "mutex").result(60) == 200
    assert len(journal.read("parent")) == 2
    assert journal.peak() == 1


def test_a_child_that_ends_as_its_parent_begins_to_wait_wakes_it(fleet):
    fleet.start(processes=3)
    handles = durable.awaits_child.enqueue_many(zip(range(400)))
    assert [handle.result(60) for handle in handles] == list(range(400))


@pytest.mark.parametrize("child_first", [True, False])
def test_a_wake_up_outlives_either_side_committing_late(transactional_db, child_first):
    worker = Claimant()
    handle, other = echo.enqueue_many([(), ()])
    WorkflowStatus.objects.filter(id=other.id).update(parent=handle.id, relation="child")
    parent, child = worker.claim(total=2)

    def begin_waiting():
        db.execute(
            *waits.suspend([(parent.id, parent.claim, [[waits.Condition("end", child.id)]])])
        )
        worker.store({"id": parent.id, "claim": parent.claim, "state": "waiting"})

    def resolve():
        with transaction.atomic():
            for statement in waits.resolve():
                db.execute(*statement)

    sides = [lambda: worker.succeed(child), begin_waiting]
    early, late = sides if child_first else reversed(sides)
    with uncommitted(late):
        early()
        resolve()
    assert handle.status() == "waiting"
    resolve()
    assert handle.status() == "enqueued"


def test_wait_first(fleet):
    fleet.start()
    assert durable.races.enqueue().result(30) == ["fast", True]


@pytest.mark.parametrize("children", [True, False])
def test_a_cancel_reaches_the_descendants(fleet, children):
    root = durable.family.enqueue(3)
    fleet.burst()
    root.cancel(children=children)
    states = WorkflowStatus.objects.exclude(id=root.id).values_list("state", flat=True)
    assert (root.status(), list(states)) == ("cancelled", [["waiting", "cancelled"][children]] * 3)


def test_a_cancelled_child_wakes_its_parent(fleet):
    fleet.start()
    root = waiting(durable.family.enqueue(1))
    dq.get_handle(WorkflowStatus.objects.get(parent=root.id).id).cancel()
    assert failure(root).error_type == "WorkflowCancelled"


def test_a_cancelled_body_stops_at_its_next_step(fleet):
    fleet.start()
    handle = durable.many_steps.enqueue(10_000, 0.01)
    until(lambda: journal.read("effect"))
    handle.cancel()
    with pytest.raises(dq.WorkflowCancelled):
        handle.result(5)
    assert Step.objects.count() == len(journal.read("effect"))


def test_each_hook_runs_once(fleet):
    crashes = durable.hooked.enqueue("crash")
    fleet.burst()
    fails, waits, _ = durable.hooked.enqueue_many([("fail",), ("wait",), ("succeed",)])
    never_started = durable.hooked.enqueue("succeed")
    never_started.cancel()
    fleet.burst()
    waits.cancel()
    waits.cancel()
    fleet.burst()
    assert sorted(journal.labels("hook")) == sorted(
        [["failure", handle.id, "failed"] for handle in (crashes, fails)]
        + [["cancel", handle.id, "cancelled"] for handle in (waits, never_started)]
    )


def test_pruning_keeps_what_an_unfinished_workflow_needs(fleet, settings):
    parent = durable.fans_out.enqueue(3, "heavy")
    fleet.burst("--queue", "default")
    fleet.burst("--queue", "heavy")
    settings.DURABLE_QUEUES = {"RETENTION": 0}
    assert prune() == 0
    fleet.burst()
    assert parent.result(0) == 3
    assert prune() == 4
    assert not Step.objects.exists()


@pytest.mark.parametrize(
    "call", [lambda: dq.sleep(1), dq.recv, lambda: dq.wait_all([]), lambda: dq.set_event("k", 1)]
)
def test_a_wait_outside_a_workflow_is_refused(call):
    with pytest.raises(RuntimeError, match="only inside a workflow"):
        call()
