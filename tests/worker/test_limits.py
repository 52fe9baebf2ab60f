"""The three limits, as the bodies of real workers see them."""

import os
import signal
from collections import Counter

import pytest
from django.db import transaction

from django_durable_queues import WorkflowFailed, enqueue_many
from django_durable_queues.models import Queue, WorkflowStatus
from tests.app.workflows.basic import awork, echo, fail, flaky, only_new, work
from tests.support import journal
from tests.support.journal import started, until


def results(handles):
    return [handle.result(60) for handle in handles]


def mixed(queue, count, *args, **kwargs):
    """Both kinds of body, at mixed priorities."""
    return enqueue_many(
        (awork if n % 3 else work).using(queue=queue, priority=n % 5).prepare(n, *args, **kwargs)
        for n in range(count)
    )


def test_worker_concurrency_holds_in_each_process(fleet):
    fleet.start(processes=2)
    handles = mixed("heavy", 60, 0.01, gate="go")
    started(10)
    journal.open_gate("go")
    results(handles)
    assert journal.peak(lambda entry: entry.pid) == 5
    assert journal.peak() == 10


def test_concurrency_is_full_and_exact_across_supervisors(fleet):
    fleet.start("--threads", 3, "--coroutines", 3, processes=2)
    fleet.start()
    handles = mixed("limited", 300, 0.005, gate="go")
    started(10)
    journal.open_gate("go")
    assert len(set(results(handles))) == 3
    assert journal.peak() == 10
    assert sorted(journal.labels("start")) == list(range(300))


def test_workers_that_start_together_never_run_a_fourth(fleet):
    handles = mixed("three", 300, 0.005)
    fleet.launch("--processes", 6)
    results(handles)
    assert journal.peak() == 3


def test_the_two_limits_combine(fleet):
    fleet.start(processes=3)
    handles = mixed("both", 50, 0.01, gate="go")
    started(5)
    journal.open_gate("go")
    results(handles)
    assert (journal.peak(), journal.peak(lambda entry: entry.pid)) == (5, 2)


def test_a_limit_is_filled_though_other_workers_take_no_share(fleet):
    frozen = fleet.start().workers[0]
    fleet.start()
    os.kill(frozen, signal.SIGSTOP)
    mixed("limited", 20, gate="go")
    assert len(started(10)) == 10


def test_a_new_worker_gets_a_share_of_a_full_queue(fleet):
    first = fleet.start()
    mixed("limited", 3000, 0.05)
    started(10)
    (second,) = fleet.start().workers
    until(lambda: Counter(entry.pid for entry in journal.read("start"))[second] > 20)
    assert journal.peak() == 10
    assert first.poll() is None


def test_threads_and_coroutines_are_shared_by_the_queues(fleet):
    fleet.start("--threads", 3, "--coroutines", 4)
    handles = enqueue_many(
        body.using(queue=queue).prepare([body.is_async, queue, n], 0.01, "go")
        for body in (work, awork)
        for queue in ("default", "limited")
        for n in range(10)
    )
    assert Counter(entry.label[0] for entry in started(7)) == {False: 3, True: 4}
    journal.open_gate("go")
    results(handles)
    assert journal.peak() == 7


def test_a_small_queue_takes_the_next_free_thread(fleet):
    work.enqueue_many(("crowd", 0, f"gate{n}") for n in range(50_000))
    fleet.start("--threads", 2)
    started(2)
    one = work.using(queue="heavy").enqueue("one")
    awork.enqueue("probe").result(30)  # The worker has now heard of the one.
    journal.open_gate("gate0")
    one.result(30)
    assert journal.labels("start")[:4] == ["crowd", "crowd", "probe", "one"]


def test_higher_priorities_go_first_across_names(fleet):
    priorities = [0, -100, 7, 100, 7, -1]
    enqueue_many(
        (work, only_new)[n % 2].using(priority=priority).prepare(n)
        for n, priority in enumerate(priorities)
    )
    fleet.burst("--threads", 1)
    assert journal.labels("start") == [3, 2, 4, 0, 5, 1]


def test_one_at_a_time_is_in_order_through_retries(fleet):
    fleet.start(processes=3)
    handles = []
    for n in range(0, 90, 3):
        with transaction.atomic():
            handles.append(work.using(queue="serial").enqueue(n))
            handles.append(flaky.using(queue="serial").enqueue(n + 1, n % 2))
        handles.append(awork.using(queue="serial").enqueue(n + 2))
    results(handles)
    labels = journal.labels("start")
    assert labels == sorted(labels)
    assert len(labels) == 90 + 15
    assert journal.peak() == 1


def test_a_started_workflow_keeps_its_turn_against_a_higher_priority(fleet):
    supervisor = fleet.start()
    work.using(queue="serial").enqueue("first", gate="go")
    started()
    urgent = work.using(queue="serial", priority=100).enqueue("urgent")
    fleet.kill(supervisor.workers[0])
    started(2)
    journal.open_gate("go")
    urgent.result(30)
    assert journal.labels("start") == ["first", "first", "urgent"]


def test_a_delayed_workflow_joins_the_back_of_the_line_when_due(fleet):
    fleet.start()
    serial = work.using(queue="serial")
    with transaction.atomic():
        late = serial.using(run_after=1).enqueue("late")
        serial.enqueue("first", gate="go")
        serial.enqueue("second")
        assert late.status() == "delayed"
    until(lambda: late.status() == "enqueued")
    last = serial.enqueue("last")
    journal.open_gate("go")
    last.result(30)
    assert journal.labels("start") == ["first", "second", "late", "last"]


def test_a_mutex_lets_others_pass_a_workflow_in_backoff(fleet):
    retried = flaky.using(queue="mutex").enqueue("flaky", 1)
    work.using(queue="mutex").enqueue("other")
    fleet.start()
    retried.result(30)
    assert journal.labels("start") == ["flaky", "other", "flaky"]


def test_a_failure_gives_up_the_turn_and_its_retry_goes_to_the_back(fleet):
    failing = fail.using(queue="serial").enqueue("failing", "fixed")
    work.using(queue="serial").enqueue("second", gate="go")
    work.using(queue="serial").enqueue("third")
    fleet.start()
    started(2)
    journal.open_gate("fixed")
    assert failing.retry()
    journal.open_gate("go")
    failing.result(30)
    assert journal.labels("start") == ["failing", "second", "third", "failing"]


@pytest.mark.parametrize(("remedy", "ran"), [("retry", ["a", "a", "b"]), ("cancel", ["a", "b"])])
def test_a_failure_halts_a_halting_line(fleet, remedy, ran):
    failing = fail.using(queue="halting").enqueue("a", "fixed")
    behind = work.using(queue="halting").enqueue("b")
    fleet.burst()
    with pytest.raises(WorkflowFailed):
        failing.result(0)
    assert behind.status() == "enqueued"
    fleet.start()
    journal.open_gate("fixed")
    assert getattr(failing, remedy)()
    behind.result(30)
    assert journal.labels("start") == ran


def test_an_unknown_name_holds_an_ordered_line_but_no_other(fleet):
    for queue in ("serial", "three"):
        only_new.using(queue=queue).enqueue(f"{queue} new")
        work.using(queue=queue).enqueue(f"{queue} any")
    fleet.burst(RELEASE="old")
    assert journal.labels("start") == ["three any"]
    fleet.burst("--queue", "serial")
    assert journal.labels("start")[1:] == ["serial new", "serial any"]


def test_the_strictest_declaration_holds_while_workers_disagree(fleet):
    old = fleet.start("--queue", "changed", RELEASE="old")
    fleet.start()
    work.using(queue="changed").enqueue_many((n, 0, "go") for n in range(10))
    started(2)
    echo.enqueue().result(30)
    assert WorkflowStatus.objects.filter(state="running").count() == 2
    old.send_signal(signal.SIGTERM)
    until(lambda: "Draining" in old.log)
    old.send_signal(signal.SIGTERM)
    until(lambda: WorkflowStatus.objects.filter(state="running").count() == 6)
    assert Queue.objects.get(name="changed").limits.concurrency == 6
