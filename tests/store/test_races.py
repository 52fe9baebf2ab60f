"""Transactions that meet on the same rows."""

import pytest
from django.db import transaction
from django.db.models.expressions import RawSQL

from django_durable_queues import enqueue_many, workflow
from django_durable_queues.models import Request, WorkflowStatus
from django_durable_queues.store.cancel import apply_cancels, cancel, request
from django_durable_queues.store.retry import retry
from tests.app.workflows.basic import aecho, echo
from tests.support.claimant import Claimant, handle_in, ids
from tests.support.concurrent import in_background, uncommitted, until_blocked
from tests.support.declarations import temporary_declarations

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_claim_goes_on_past_a_name_whose_rows_are_locked():
    worker, locked, free = Claimant(), echo.enqueue(), aecho.enqueue()
    with uncommitted(lambda: WorkflowStatus.objects.select_for_update().get(id=locked.id)):
        first = worker.answer(worker.ask())
        assert (first.claimed, first.more) == ([], True)
        second = worker.answer(worker.ask(marks=first.marks))
        assert (ids(second.claimed), second.more) == ([free.id], False)


def assert_runs(handle):
    apply_cancels()
    assert handle.status() == "enqueued"
    (claimed,) = Claimant().claim()
    assert (claimed.id, bool(claimed.cancelled)) == (handle.id, False)


@pytest.mark.parametrize("state", ["enqueued", "delayed"])
def test_a_cancel_and_then_a_retry_in_one_transaction_leave_it_enqueued(state):
    handle = handle_in(state, echo)
    with transaction.atomic():
        assert handle.cancel()
        assert handle.retry()
    assert_runs(handle)


@pytest.mark.parametrize("commit", [True, False])
def test_a_retry_waits_for_a_cancel_that_is_being_applied(commit):
    handle = echo.enqueue()
    request([handle.id])
    assert Request.objects.filter(kind="cancel").exists()
    with uncommitted(apply_cancels, commit):
        retried = in_background(handle.retry)
        until_blocked()
    assert retried.result(30)
    assert_runs(handle)


def test_a_cancel_reaches_the_children_of_a_parent_that_a_worker_has_ended_for_it():
    parent, child = echo.enqueue(), echo.using(run_after=3600).enqueue()
    WorkflowStatus.objects.filter(id=child.id).update(parent_id=parent.id, relation="child")
    request([parent.id])
    worker = Claimant()
    (claimed,) = worker.claim()
    assert claimed.cancelled
    worker.store({"id": claimed.id, "claim": claimed.claim, "state": "cancelled"})
    apply_cancels()
    assert child.status() == "cancelled"


@pytest.mark.parametrize("together", [True, False])
def test_a_cancel_takes_started_locked_and_plain_workflows_and_waits_for_none(together):
    running, locked, plain = handle_in("running", echo), echo.enqueue(), echo.enqueue()
    ended = handle_in("cancelled", echo)
    with uncommitted(lambda: WorkflowStatus.objects.select_for_update().get(id=locked.id)):
        each = [handle.id for handle in (running, locked, plain, ended)]
        assert (cancel(each) if together else sum(cancel([id]) for id in each)) == 3
        assert (locked.status(), plain.status()) == ("cancelled", "cancelled")
    apply_cancels()
    rows = WorkflowStatus.objects.order_by("position").values_list("state", "cancelling")
    assert list(rows) == [("running", True), *[("cancelled", False)] * 3]


def test_workflows_that_are_cancelled_together_end_in_one_transaction():
    started, unstarted = handle_in("failed", echo), echo.enqueue()
    started.retry()
    assert cancel([started.id, unstarted.id]) == 2
    rows = WorkflowStatus.objects.values_list("state", RawSQL("xmin::text", ()))
    assert [state for state, _ in set(rows)] == ["cancelled"]


def test_a_retry_of_several_keeps_their_order_when_one_has_a_cancel_pending():
    first, second = echo.enqueue(), echo.enqueue()
    request([first.id])
    second.cancel()
    assert retry([second.id, first.id]) == 2
    apply_cancels()
    assert ids(Claimant().claim(total=2)) == [first.id, second.id]


def test_a_retry_counts_only_the_attempts_that_started():
    worker, handle = Claimant(), handle_in("cancelled", echo)
    handle.retry()
    (first,) = worker.claim()
    worker.fail(first)
    handle.retry()
    handle.cancel()
    handle.retry()
    (second,) = worker.claim()
    assert (first.attempt, second.attempt) == (1, 2)


def test_an_idempotency_key_matches_through_an_alias():
    with temporary_declarations():
        old = workflow(name="before")(echo.function)
        earlier = old.using(idempotency_key="k").enqueue()
        new = workflow(name="after", aliases=["before"])(echo.function)
        single = new.using(idempotency_key="k").enqueue()
        same, other = enqueue_many(new.using(idempotency_key=key).prepare() for key in "kl")
    assert (single, single.created, same, same.created) == (earlier, False, earlier, False)
    assert (other.created, WorkflowStatus.objects.count()) == (True, 2)


@pytest.mark.parametrize("option", ["idempotency_key", "dedup_key"])
def test_bulk_enqueues_with_the_same_keys_in_opposite_orders_do_not_deadlock(option):
    def add(keys):
        return enqueue_many(echo.using(**{option: key}).prepare() for key in keys)

    # Held at the middle key, each would otherwise have taken the one that the other needs last.
    with uncommitted(lambda: add("b"), commit=False):
        forward, backward = in_background(lambda: add("abc")), in_background(lambda: add("cba"))
        until_blocked(2)
    assert forward.result(30) == backward.result(30)[::-1]
    assert WorkflowStatus.objects.count() == 3
