"""`dedup_key`, `debounce`, `expires` and `labels`, with callers that race and roll back."""

from datetime import timedelta
from threading import Barrier

import pytest
from django.db import transaction
from django.utils import timezone

from django_durable_queues import arguments, enqueue_many
from django_durable_queues.models import WorkflowStatus
from django_durable_queues.store.expire import expire
from django_durable_queues.store.finish import again
from tests.app.workflows.basic import aecho, echo, versioned
from tests.support.claimant import Claimant, ids
from tests.support.concurrent import in_background, uncommitted, until_blocked

pytestmark = pytest.mark.django_db

racing = pytest.mark.django_db(transaction=True)
once = echo.using(dedup_key="k")
debounced = once.using(debounce=3600)


def row(handle):
    return WorkflowStatus.objects.get(id=handle.id)


def value(handle):
    return arguments.decode(row(handle).arguments)[0][0]


def at_once(count, function):
    barrier = Barrier(count)

    def call(number):
        barrier.wait(30)
        return function(number)

    futures = [in_background(lambda n=n: call(n)) for n in range(count)]
    return [future.result(30) for future in futures]


def test_a_dedup_key_matches_only_an_unstarted_workflow_of_that_name():
    first, second = once.enqueue(1), once.enqueue(2)
    assert (first.created, second.created, second, value(first)) == (True, False, first, 1)
    Claimant().claim()
    assert once.enqueue(3).created
    assert aecho.using(dedup_key="k").enqueue().created


def test_a_dedup_key_matches_under_a_former_name():
    first = versioned.using(dedup_key="k").enqueue("a")
    WorkflowStatus.objects.update(name="versioned")
    assert versioned.using(dedup_key="k").enqueue("b") == first


@pytest.mark.parametrize("how", ["backoff", "by hand", "after a cancel"])
def test_a_workflow_is_retried_while_a_newer_one_has_its_key(how):
    worker, old = Claimant(), once.enqueue()
    if how == "after a cancel":
        old.cancel()
    else:
        (claimed,) = worker.claim()
        worker.store(again(old.id, 1, 2)) if how == "backoff" else worker.fail(claimed)
    new = once.enqueue()
    assert old.retry() == (how != "backoff")
    assert sorted(ids(worker.claim(total=5))) == sorted({old.id, new.id})
    assert new.created


def test_duplicates_in_one_batch_merge():
    plain = enqueue_many(echo.using(dedup_key=n % 2).prepare(n) for n in range(4))
    assert ([h.created for h in plain], plain[2:]) == ([True, True, False, False], plain[:2])
    first, *_ = debounced.enqueue_many([(1,), (2,), (3,)])
    assert [value(handle) for handle in (*plain[:2], first)] == [0, 1, 3]


def test_debounce_keeps_the_last_arguments_and_starts_the_wait_again():
    worker, first = Claimant(), debounced.enqueue(1)
    worker.promote(first)
    assert (debounced.enqueue(2), value(first), first.status()) == (first, 2, "delayed")
    assert row(first).due_at > timezone.now() + timedelta(minutes=59)
    assert worker.claim() == []


def test_debounce_takes_the_last_callers_context_with_its_arguments():
    first = debounced.enqueue(1)
    WorkflowStatus.objects.update(context="the first caller's")
    debounced.enqueue(2)
    assert row(first).context != "the first caller's"


def test_a_debounce_that_rolls_back_changes_nothing():
    first = debounced.enqueue(1)
    due_at = row(first).due_at
    with transaction.atomic():
        debounced.enqueue(2)
        transaction.set_rollback(True)
    assert (value(first), row(first).due_at) == (1, due_at)


@racing
@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize(("workflow", "kept"), [(once, 1), (debounced, 2)])
def test_a_caller_waits_to_learn_whether_its_twin_commits(workflow, kept, commit):
    with uncommitted(lambda: workflow.enqueue(1), commit):
        waiting = in_background(lambda: workflow.enqueue(2))
        until_blocked()
    second = waiting.result(30)
    assert (second.created, value(second)) == (not commit, kept if commit else 2)
    assert WorkflowStatus.objects.count() == 1


@racing
def test_a_match_does_not_start_before_its_caller_commits():
    worker, first, other = Claimant(), once.enqueue(), echo.enqueue()
    with uncommitted(once.enqueue):
        assert ids(worker.claim(total=5)) == [other.id]
    assert ids(worker.claim()) == [first.id]


@racing
@pytest.mark.parametrize("commit", [True, False])
def test_a_match_that_starts_meanwhile_is_no_match(commit):
    worker = Claimant()
    once.enqueue()
    with uncommitted(worker.claim, commit):
        waiting = in_background(once.enqueue)
        until_blocked()
    assert waiting.result(30).created == commit


@racing
@pytest.mark.parametrize("debounce", [None, 3600])
@pytest.mark.parametrize("expired", [False, True])
def test_racing_batches_add_each_key_once(debounce, expired):
    def prepare(keys, **options):
        return [echo.using(dedup_key=key, **options).prepare() for key in keys]

    def caller(number):
        with transaction.atomic():
            return enqueue_many(prepare(keys[:: (-1) ** number], debounce=debounce))

    for start in range(0, 50, 10):
        keys = range(start, start + 10)
        enqueue_many(prepare(keys, expires=-1) if expired else [])
        handles = [handle for batch in at_once(4, caller) for handle in batch]
        assert len(set(handles)) == sum(handle.created for handle in handles) == 10


@racing
def test_two_callers_that_find_the_same_expired_workflow_do_not_deadlock():
    old = once.using(expires=-1).enqueue()
    locked = WorkflowStatus.objects.filter(id=old.id).select_for_update()
    with uncommitted(lambda: list(locked)):
        callers = [in_background(once.enqueue) for _ in range(2)]
        until_blocked(2)
    assert sorted(caller.result(30).created for caller in callers) == [False, True]


def test_a_workflow_expires_only_if_it_has_never_started():
    worker, begun = Claimant(), echo.using(expires=3600).enqueue()
    worker.claim()
    worker.store(again(begun.id, 1, 2))
    late = echo.using(expires=3600).enqueue()
    WorkflowStatus.objects.update(expires_at=timezone.now())
    assert (begun.status(), late.status()) == ("enqueued", "cancelled")
    assert (expire(), row(begun).state, row(late).state) == (1, "enqueued", "cancelled")
    assert late.retry()
    assert [bool(each.cancelled) for each in worker.claim(total=5)] == [False, False]


def test_a_claim_that_comes_before_upkeep_does_not_run_an_expired_body():
    handle, worker = echo.using(expires=-1).enqueue(), Claimant()
    (claimed,) = worker.claim()
    assert claimed.cancelled
    worker.store({"id": handle.id, "claim": claimed.claim, "state": "cancelled"})
    assert "expired" in handle.why().message


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (["b", "a", "b"], ["a", "b"]),
        ("one", ["one"]),
        ({"order": 7, "by": "'; --"}, ["by='; --", "order=7"]),
    ],
)
def test_labels_are_stored_for_search(given, stored):
    labelled, _ = enqueue_many([echo.using(labels=given).prepare(), echo.prepare()])
    (found,) = WorkflowStatus.objects.filter(labels__contains=stored[:1])
    assert (str(found.id), found.labels) == (labelled.id, stored)
