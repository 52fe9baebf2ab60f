"""One workflow for each name and idempotency key."""

from threading import Barrier
from uuid import uuid4

import pytest
from django.db import transaction

from django_durable_queues import arguments, enqueue_many
from django_durable_queues.models import WorkflowStatus
from tests.app.workflows.basic import aecho, echo
from tests.support.claimant import handle_in
from tests.support.concurrent import in_background, uncommitted, until_blocked

pytestmark = pytest.mark.django_db(transaction=True)

keyed = echo.using(idempotency_key="key")


@pytest.mark.parametrize(
    "state", ["enqueued", "delayed", "running", "succeeded", "failed", "cancelled"]
)
def test_a_key_matches_a_workflow_in_any_state_and_changes_nothing(state):
    first = handle_in(state, keyed)
    second = keyed.using(queue="heavy").enqueue("other")
    assert (second.id, second.created, second.status()) == (first.id, False, state)
    row = WorkflowStatus.objects.get()
    assert (row.queue, arguments.decode(row.arguments)) == ("default", ([], {}))


def test_a_key_belongs_to_one_workflow_name():
    assert keyed.enqueue().created
    assert aecho.using(idempotency_key="key").enqueue().created


@pytest.mark.parametrize("key", [0, uuid4(), "\U0001f600" * 255], ids=["int", "uuid", "longest"])
def test_a_key_equals_its_text(key):
    first = echo.using(idempotency_key=key).enqueue()
    assert echo.using(idempotency_key=str(key)).enqueue().id == first.id


def test_a_match_leaves_the_transaction_usable():
    with transaction.atomic():
        handles = [keyed.enqueue(), keyed.enqueue(), echo.enqueue()]
    assert [handle.created for handle in handles] == [True, False, True]
    assert WorkflowStatus.objects.count() == 2


def test_keys_match_earlier_rows_and_earlier_calls_of_the_same_batch():
    old = keyed.enqueue()
    keys = ["new", "key", None, "new", None]
    handles = enqueue_many(echo.using(idempotency_key=key).prepare() for key in keys)
    assert [handle.created for handle in handles] == [True, False, True, False, True]
    assert (handles[1].id, handles[3].id) == (old.id, handles[0].id)


@pytest.mark.parametrize("commit", [True, False])
def test_a_second_enqueue_waits_to_see_whether_the_first_commits(commit):
    with uncommitted(keyed.enqueue, commit) as first:
        waiting = in_background(keyed.enqueue)
        until_blocked()
    second = waiting.result(30)
    assert (second.id == first.id, second.created) == (commit, not commit)
    assert str(WorkflowStatus.objects.get().id) == second.id


def test_of_many_that_race_one_creates_the_workflow():
    barrier = Barrier(6, timeout=30)

    def race(key):
        barrier.wait()
        return echo.using(idempotency_key=key).enqueue()

    racers = [in_background(lambda: [race(key) for key in range(10)]) for _ in range(6)]
    for handles in zip(*(racer.result(60) for racer in racers), strict=True):
        assert len({handle.id for handle in handles}) == 1
        assert sum(handle.created for handle in handles) == 1
