"""Kills, freezes, deploys and outages."""

import os
import signal
import time

import pytest
from django.db import connection

from django_durable_queues import WorkflowFailed
from django_durable_queues.models import Failure, Worker, WorkflowStatus
from tests.app.models import Note
from tests.app.workflows import basic
from tests.app.workflows.basic import awork, echo, fragile, versioned, work
from tests.support import journal
from tests.support.claimant import Claimant
from tests.support.fleet import is_dead
from tests.support.journal import started, until


def test_the_limit_holds_and_nothing_is_lost_while_workers_are_killed(fleet):
    fleet.start(processes=3)
    handles = work.using(queue="three").enqueue_many((n, 0.02) for n in range(200))
    for count in (20, 70, 120):
        fleet.kill(started(count)[-1].pid)
    for handle in handles:
        handle.result(60)
    assert journal.peak() == 3
    assert set(journal.labels("end")) == set(range(200))


def test_order_holds_while_workers_are_killed(fleet):
    fleet.start(processes=2)
    handles = awork.using(queue="serial").enqueue_many((n, 0.02) for n in range(80))
    for count in (10, 30, 50):
        fleet.kill(started(count)[-1].pid)
    handles[-1].result(60)
    labels = journal.labels("start")
    assert labels == sorted(labels)
    assert set(labels) == set(range(80))
    assert journal.peak() == 1


def test_the_work_of_a_lost_machine_moves_to_new_code(fleet):
    old = fleet.start(lease=3, RELEASE="old")
    handles = versioned.using(queue="three").enqueue_many((n, "go") for n in range(6))
    WorkflowStatus.objects.update(name="versioned")
    fleet.start("--queue", "heavy", lease=3)  # Its start makes the old worker look again.
    started(3)
    old.kill_all()
    fleet.start(lease=3)
    started(6)
    journal.open_gate("go")
    assert [handle.result(30) for handle in handles] == ["new"] * 6
    assert journal.peak() == 3
    assert Worker.objects.count() == 2


def taken_over(fleet, queue):
    """A machine that is frozen inside a body, and the worker that has since started that anew."""
    frozen = fleet.start(lease=3)
    handle = work.using(queue=queue).enqueue("a", gate="go")
    stale = started()[0].pid
    for pid in (frozen.pid, stale):
        os.kill(pid, signal.SIGSTOP)
    (fresh,) = fleet.start(lease=3).workers
    started(2)
    return handle, frozen, stale, fresh


def test_a_machine_that_wakes_after_its_lease_cannot_write(fleet):
    handle, frozen, stale, fresh = taken_over(fleet, "default")
    os.kill(fresh, signal.SIGSTOP)
    journal.open_gate("go")
    os.kill(stale, signal.SIGCONT)
    until(lambda: "Discarded the outcome" in frozen.log)
    assert WorkflowStatus.objects.get().worker.pid == fresh
    os.kill(fresh, signal.SIGCONT)
    assert handle.result(30) == fresh


def test_a_machine_that_wakes_after_its_lease_gives_up_a_shared_slot_at_once(fleet):
    handle, _, stale, fresh = taken_over(fleet, "three")
    os.kill(stale, signal.SIGCONT)
    until(lambda: is_dead(stale))
    journal.open_gate("go")
    assert handle.result(30) == fresh


def test_a_stopped_worker_is_killed_after_a_lease_and_that_is_no_crash(fleet):
    fleet.start(lease=3)
    handle = fragile.using(queue="serial").enqueue("a", "go")
    stopped = started()[0].pid
    os.kill(stopped, signal.SIGSTOP)
    started(2)
    assert is_dead(stopped)
    journal.open_gate("go")
    assert handle.result(30) != stopped


def test_a_worker_with_shared_slots_exits_before_its_frozen_supervisors_lease_ends(fleet):
    frozen = fleet.start(lease=3)
    work.using(queue="serial").enqueue("a", gate="go")
    first = started()[0].pid
    fleet.start(lease=3)
    frozen.send_signal(signal.SIGSTOP)
    started(2)
    assert is_dead(first)


def test_a_body_that_holds_the_gil_is_not_taken_for_dead(fleet):
    fleet.start(lease=3, processes=2)
    basic.holds_the_gil.using(queue="serial").enqueue(5).result(30)
    assert journal.labels("start") == ["gil"]


@pytest.mark.parametrize("victim", ["worker", "supervisor"])
def test_a_bodys_subprocess_dies_with_the_worker(fleet, victim):
    supervisor = fleet.start()
    basic.starts_subprocess.enqueue()
    entry = until(lambda: journal.read("subprocess"))[0]
    os.kill(entry.pid if victim == "worker" else supervisor.pid, signal.SIGKILL)
    assert until(lambda: is_dead(entry.label) and is_dead(entry.pid))


def test_a_body_that_kills_its_process_fails_alone(fleet):
    neighbours = [body.enqueue(body.name, gate="go") for body in (work, awork)]
    poison = basic.poison.enqueue(len(neighbours))
    fleet.start()
    with pytest.raises(WorkflowFailed, match="max_recoveries is 3"):
        poison.result(60)
    journal.open_gate("go")
    for neighbour in neighbours:
        neighbour.result(30)
    assert len(journal.read("poison")) == 4
    assert {WorkflowStatus.objects.get(id=n.id).crashes for n in neighbours} == {2}


def test_workflows_outlive_a_database_restart(fleet, cluster):
    supervisor = fleet.start("--threads", 2, "--coroutines", 2)
    (pid,) = supervisor.workers
    bodies = (basic.note, basic.anote)
    idle = [body.enqueue("idle", "first") for body in bodies]
    across = [body.using(queue="three").enqueue("across", "second") for body in bodies]
    started(4)
    journal.open_gate("first")
    for handle in idle:
        handle.result(30)
    cluster.stop("immediate")
    journal.open_gate("second")
    until(lambda: len(journal.read("end")) == 4 and "Waiting for the database" in supervisor.log)
    cluster.start()
    connection.close()
    for handle in across + [body.enqueue("after") for body in bodies * 4]:
        handle.result(30)
    assert Note.objects.count() == 12
    assert supervisor.workers == [pid]
    assert not WorkflowStatus.objects.filter(retries_used__gt=0)
    assert {str(failure.workflow_id) for failure in Failure.objects.all()} == {h.id for h in across}


def test_an_outage_longer_than_the_lease_stops_only_shared_work(fleet, cluster):
    fleet.start("--queue", "serial", lease=3)
    fleet.start("--queue", "default", lease=3)
    shared = fragile.using(queue="serial").enqueue("shared", "go")
    free = fragile.enqueue("free", "go")
    pids = {entry.label: entry.pid for entry in started(2)}
    cluster.stop()
    until(lambda: is_dead(pids["shared"]))
    time.sleep(1)  # Past the lease of the other one too.
    cluster.start()
    connection.close()
    started(3)
    journal.open_gate("go")
    assert shared.result(30) != pids["shared"]
    assert free.result(30) == pids["free"]


def test_workers_that_start_during_an_outage_wait_for_it(fleet, cluster):
    handle = echo.enqueue(1)
    cluster.stop()
    supervisor = fleet.launch()
    until(lambda: "Waiting for the database" in supervisor.log)
    cluster.start()
    connection.close()
    assert handle.result(30) == 1


def test_an_async_workflow_that_runs_alone_needs_no_free_thread(fleet):
    work.enqueue("holds the only thread", gate="never")
    suspect = awork.using(run_after=3600).enqueue("suspect")
    WorkflowStatus.objects.filter(id=suspect.id).update(crashes=2)
    (pid,) = fleet.start("--threads", 1, poll=0.1).workers
    started(1)
    Claimant().promote(suspect)
    suspect.result(30)
    assert journal.read("end")[0].pid != pid
