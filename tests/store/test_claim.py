"""What one claim takes."""

import pytest
from django.db import connection

from django_durable_queues import enqueue_many
from django_durable_queues.models import Worker, WorkflowStatus
from django_durable_queues.store.finish import again
from tests.app.workflows.basic import aecho, echo
from tests.support.claimant import Claimant, ids
from tests.support.concurrent import in_background, uncommitted, until_blocked

pytestmark = pytest.mark.django_db(transaction=True)


def fill(queue, count):
    return echo.using(queue=queue).enqueue_many([()] * count)


def running():
    return WorkflowStatus.objects.filter(state="running").count()


@pytest.mark.parametrize("queue", ["default", "limited"])
def test_a_claim_takes_no_more_than_asked_though_the_statistics_are_stale(queue):
    handles = fill(queue, 1)
    connection.cursor().execute(f"ANALYZE {WorkflowStatus._meta.db_table}")
    handles += fill(queue, 49)
    assert ids(Claimant().claim(queue, 2)) == ids(handles[:2])
    assert running() == 2


def test_a_claim_goes_by_priority_and_then_position_across_names():
    handles = enqueue_many(
        (echo, aecho)[n % 2].using(priority=priority).prepare()
        for n, priority in enumerate([0, -100, 0, 100, 1, 0])
    )
    assert ids(Claimant().claim(total=5)) == [handles[n].id for n in (3, 4, 0, 2, 5)]


def test_a_claim_fills_each_pool_only_as_far_as_it_has_slots():
    threaded, awaited = echo.enqueue_many([()] * 5), aecho.enqueue_many([()] * 5)
    claimed = Claimant().claim(total=10, threads=1, coroutines=2)
    assert ids(claimed) == ids(threaded[:1] + awaited[:2])


def test_a_claim_leaves_other_queues_unknown_names_and_what_is_not_due():
    echo.using(queue="heavy").enqueue()
    echo.using(run_after=60).enqueue()
    WorkflowStatus.objects.filter(id=echo.enqueue().id).update(name="unknown")
    known = echo.enqueue()
    assert ids(Claimant().claim(total=5)) == [known.id]


def test_claims_on_a_queue_without_a_shared_limit_do_not_wait_for_each_other():
    first, second, handles = Claimant(), Claimant(), fill("default", 4)
    with uncommitted(lambda: first.claim(total=2)) as taken:
        assert ids(taken + second.claim(total=2)) == ids(handles)


@pytest.mark.parametrize(("commit", "left"), [(True, 1), (False, 3)])
def test_a_shared_limit_counts_a_claim_that_has_yet_to_commit(commit, left):
    first, second = Claimant(), Claimant()
    fill("three", 10)
    with uncommitted(lambda: first.claim("three", 2), commit):
        waiting = in_background(lambda: second.claim("three", 10))
        until_blocked()
    assert (len(waiting.result(30)), running()) == (left, 3)


def test_an_open_transaction_that_enqueued_holds_up_no_claim():
    worker, handles = Claimant(), fill("serial", 1)
    with uncommitted(lambda: fill("serial", 1)):
        assert ids(worker.claim("serial")) == ids(handles)


def test_a_claim_planned_under_other_limits_takes_nothing():
    worker = Claimant()
    fill("three", 1)
    ask = worker.ask("three")
    Claimant()  # Its declarations might have been stricter.
    assert (worker.answer(ask), running()) == (None, 0)


def test_a_worker_without_a_row_takes_nothing():
    worker = Claimant()
    fill("default", 1)
    Worker.objects.all().delete()
    assert (worker.answer(worker.ask()), running()) == (None, 0)


def test_an_ordered_line_does_not_slide_past_a_locked_head():
    worker, handles = Claimant(), fill("serial", 2)
    with uncommitted(lambda: WorkflowStatus.objects.select_for_update().get(id=handles[0].id)):
        assert worker.claim("serial") == []
    assert ids(worker.claim("serial", 2)) == ids(handles[:1])


@pytest.mark.parametrize(("queue", "passing"), [("serial", 0), ("mutex", 1)])
def test_a_workflow_in_backoff_keeps_its_turn_on_an_ordered_queue_only(queue, passing):
    worker = Claimant()
    fill(queue, 2)
    (first,) = worker.claim(queue)
    assert worker.store(again(first.id, first.claim, 2, delay=60)) == "delayed"
    assert len(worker.claim(queue)) == passing
