"""What a body's transactions may and may not hold up."""

import os
import signal
from uuid import UUID

from django_durable_queues.models import Step, StreamItem, Wait, WorkflowStatus
from django_durable_queues.store import workers
from tests.app.workflows import locking
from tests.app.workflows.basic import work
from tests.support import journal
from tests.support.handles import failure, waiting
from tests.support.journal import until


def test_bodies_that_enqueue_with_one_dedup_key_do_not_deadlock(fleet):
    handles = locking.asks_for_the_same.enqueue_many([("go",)] * 16)
    fleet.start()
    until(lambda: all(handle.status() == "running" for handle in handles))
    journal.open_gate("go")
    (match,) = {handle.result(30) for handle in handles}
    assert len(WorkflowStatus.objects.get(id=match).watchers) == 15


def test_a_key_that_matches_in_an_atomic_step_does_not_hold_up_the_match(fleet):
    fleet.start()
    match = work.using(idempotency_key="match").enqueue("match", gate="end")
    journal.started()
    handle = locking.matches.enqueue("commit")
    until(lambda: journal.read("matched"))
    journal.open_gate("end")
    match.result(5)
    journal.open_gate("commit")
    handle.result(30)
    assert WorkflowStatus.objects.get(id=match.id).watchers == [UUID(handle.id)]


def test_a_frozen_hosts_open_transaction_does_not_hold_up_recovery(fleet):
    frozen = fleet.start(lease=2)
    handle = locking.enqueues_in_a_transaction.enqueue("go")
    stale = until(lambda: journal.read("open"))[0].pid
    for pid in (frozen.pid, stale):
        os.kill(pid, signal.SIGSTOP)
    journal.open_gate("go")
    fleet.start(lease=2)
    child = handle.result(30)
    assert str(WorkflowStatus.objects.get(parent=handle.id).id) == child


def test_a_stale_worker_cannot_report_from_a_steps_own_transaction(fleet):
    supervisor = fleet.start()
    handle = locking.reports.enqueue("go")
    until(lambda: journal.read("step"))
    workers.release_unknown(str(WorkflowStatus.objects.get().worker_id), known=())
    journal.open_gate("go")
    until(lambda: "Discarded the outcome" in supervisor.log)
    fleet.burst()
    assert (handle.status(), StreamItem.objects.count()) == ("succeeded", 1)


def test_a_step_starts_no_child_once_its_workflow_is_cancelled(fleet):
    fleet.start()
    handle = locking.enqueues_in_a_step.enqueue("go")
    until(lambda: journal.read("step"))
    handle.cancel()
    journal.open_gate("go")
    until(lambda: handle.status() == "cancelled")
    assert WorkflowStatus.objects.count() == 1


def test_a_sleep_forgets_the_wait_that_timed_out_before_it(fleet):
    fleet.start()
    handle = locking.gives_up_and_sleeps.enqueue()
    until(Step.objects.filter(name="@sleep").exists)
    waiting(handle)
    assert not Wait.objects.exists()


def test_progress_must_be_finite(fleet):
    handle = locking.makes_endless_progress.enqueue()
    fleet.burst()
    assert "finite numbers" in failure(handle).message
