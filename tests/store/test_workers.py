"""The fence on every write, and recovering a worker's workflows."""

import pytest

from django_durable_queues import WorkflowFailed
from django_durable_queues.models import Failure, Worker, WorkflowStatus
from django_durable_queues.store import workers
from django_durable_queues.store.finish import again
from tests.app.workflows.basic import echo, fragile
from tests.support.claimant import Claimant, ids
from tests.support.journal import until

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_stale_worker_cannot_write_or_free_its_slot_again():
    stale, fresh = Claimant(), Claimant()
    handle, _ = echo.using(queue="mutex").enqueue_many([(), ()])
    (old,) = stale.claim("mutex")
    stale.leave()
    assert stale.succeed(old, "stale") is None
    (new,) = fresh.claim("mutex")
    assert [stale.succeed(old, "stale"), stale.fail(old)] == [None, None]
    assert fresh.claim("mutex") == []
    assert fresh.succeed(new, "fresh") == "succeeded"
    assert handle.result() == "fresh"
    assert not Failure.objects.exists()


def test_a_worker_cannot_write_under_its_own_earlier_claim():
    worker, handle = Claimant(), echo.enqueue()
    (old,) = worker.claim()
    worker.store(again(old.id, old.claim, 2))
    worker.claim()
    assert (worker.succeed(old), handle.status()) == (None, "running")


def test_an_outcome_that_is_sent_twice_is_stored_once():
    worker = Claimant()
    echo.enqueue()
    (claimed,) = worker.claim()
    assert [worker.fail(claimed), worker.fail(claimed)] == ["failed", None]
    assert Failure.objects.count() == 1


def test_two_workers_with_one_host_name_and_pid_keep_their_own_work():
    handles = echo.enqueue_many([(), ()])
    first = Claimant()
    (of_first,) = first.claim()
    second = Claimant()
    assert workers.release_unknown(second.id, set()) == set()
    (of_second,) = second.claim()
    assert (Worker.objects.count(), len(set(Worker.objects.values_list("host", "pid")))) == (2, 1)
    assert ids([of_first, of_second]) == ids(handles)
    assert second.succeed(of_first) is None
    assert ids(second.leave("It crashed.")) == [of_second.id]
    assert first.succeed(of_first) == "succeeded"


def test_a_claim_whose_reply_was_lost_goes_back_without_using_an_attempt():
    worker = Claimant()
    echo.enqueue_many([(), (), ()])
    heard, lost = worker.claim(total=2)
    known = {(heard.id, heard.claim)}
    assert workers.release_unknown(worker.id, known) == known
    (back,) = worker.claim()
    assert (back.id, back.attempt, back.crashes) == (lost.id, 1, 0)


@pytest.mark.parametrize(("crash", "crashes"), [("It crashed.", 1), (None, 0)])
def test_recovered_work_keeps_its_place_and_waits_for_a_slot(crash, crashes):
    gone, other = Claimant(), Claimant()
    echo.using(queue="three").enqueue_many([()] * 5)
    (cut,) = gone.claim("three")
    gone.leave(crash)
    claimed = other.claim("three", 5)
    assert len(claimed) == 3
    first = claimed[0]
    assert (first.id, first.attempt, first.crashes, first.retries_used) == (cut.id, 2, crashes, 0)


def test_a_crash_past_max_recoveries_fails_the_workflow():
    worker, handle = Claimant(), fragile.enqueue("a", None)
    worker.claim()
    worker.leave("It ran out of memory.")
    with pytest.raises(WorkflowFailed, match="MaxRecoveriesExceeded: It ran out of memory"):
        handle.result()


def test_a_cancel_survives_a_crash():
    worker, handle = Claimant(), echo.enqueue()
    worker.claim()
    handle.cancel()
    worker.leave("It crashed.")
    assert handle.status() == "cancelled"


def test_only_an_expired_lease_is_reaped(settings):
    dead, renewed = Claimant(), Claimant()
    handles = echo.enqueue_many([(), ()])
    for worker in (dead, renewed):
        worker.claim()
        worker.expire()
    assert workers.renew([renewed.id]) == {renewed.id}
    settings.DURABLE_QUEUES = {"LEASE": 1}
    assert ids(until(workers.reap)[1]) == ids(handles[:1])
    assert workers.reap() is None
    assert workers.renew([dead.id]) == set()
    assert str(WorkflowStatus.objects.get(state="running").worker_id) == renewed.id


def test_nobody_is_reaped_until_the_server_has_been_up_for_a_lease(settings):
    settings.DURABLE_QUEUES = {"LEASE": "7d"}
    Claimant().expire()
    assert workers.reap() is None
