"""Each control with real workers that compete. They poll rarely, so each start needs its hint."""

from collections import defaultdict
from datetime import timedelta

import pytest
from django.utils import timezone

from django_durable_queues import WorkflowCancelled, enqueue_many
from django_durable_queues.models import Failure, Queue, WorkflowStatus
from tests.app.workflows import flow
from tests.app.workflows.basic import awork, echo, flaky, three, work
from tests.support import journal
from tests.support.fleet import is_dead
from tests.support.handles import failure
from tests.support.journal import started, until


def results(handles):
    return [handle.result(60) for handle in handles]


def key_of(entry):
    return entry.label[0]


def starts(queue, **filters):
    rows = WorkflowStatus.objects.filter(queue=queue.name, **filters)
    return sorted(rows.values_list("started_at", flat=True))


def keeps(times, rate):
    spans = [last - first for first, last in zip(times, times[rate.limit :], strict=False)]
    return min(spans) >= timedelta(seconds=rate.per)


def test_each_key_runs_in_order_through_retries_and_a_crash(fleet):
    fleet.start("--threads", 2, "--coroutines", 2, processes=3)

    def prepare(key, number):
        label, options = [key, number], {"queue": flow.keyed, "partition_key": key}
        if number % 5 == 3:
            return flaky.using(**options).prepare(label, 1)
        gate = "crashed" if label == ["a", 6] else None
        return (work, awork)[number % 2].using(**options).prepare(label, 0.002, gate)

    handles = enqueue_many(prepare(key, number) for number in range(15) for key in "abcdef")
    fleet.kill(until(lambda: [e.pid for e in journal.read("start") if e.label == ["a", 6]])[0])
    journal.open_gate("crashed")
    results(handles)
    order = defaultdict(list)
    for key, number in journal.labels("start"):
        order[key].append(number)
    assert all(numbers == sorted(numbers) for numbers in order.values())
    assert order["a"].count(6) == 2
    assert journal.peak(key_of) == 1 < journal.peak()


def test_limits_per_key_hold_under_the_queues_own(fleet):
    fleet.start(processes=3)
    handles = enqueue_many(
        work.using(queue=flow.tenants, partition_key=key).prepare([key, number], 0.005, "go")
        for key in "abc"
        for number in range(20)
    )
    assert {key_of(entry) for entry in started(5)} == set("abc")
    journal.open_gate("go")
    results(handles)
    assert (journal.peak(), journal.peak(key_of)) == (5, 2)


def test_host_concurrency_counts_all_the_processes_of_each_host(fleet):
    first = fleet.start(processes=2, DURABLE_QUEUES_HOST="first").workers
    fleet.start(DURABLE_QUEUES_HOST="second")
    handles = work.using(queue=flow.gpu).enqueue_many([(n, 0.005, "go") for n in range(40)])
    started(4)
    assert handles[-1].why().code == "host_concurrency"
    journal.open_gate("go")
    results(handles)
    assert (journal.peak(), journal.peak(lambda entry: entry.pid in first)) == (4, 2)


def test_rate_limits_hold_across_workers_and_throttle_only_their_own_key(fleet):
    fleet.start(processes=3)
    throttled = echo.using(queue=flow.quota, partition_key="big").enqueue_many([()] * 5000)
    results(throttled[:3])
    metered = echo.using(queue=flow.metered).enqueue_many([()] * 26)
    paced = enqueue_many(echo.using(queue=flow.paced, partition_key=k).prepare() for k in "ab" * 7)
    small = enqueue_many(echo.using(queue=flow.quota, partition_key=k).prepare() for k in range(99))
    results(metered + paced + small)
    assert all(keeps(starts(flow.metered), rate) for rate in flow.metered.limits.rate_limit)
    (rate,) = flow.paced.limits.partition_rate_limit
    assert all(keeps(starts(flow.paced, partition_key=key), rate) for key in "ab")
    assert len(starts(flow.quota, partition_key="big", state="succeeded")) == 3
    assert throttled[3].why().code == "rate_limit"


def test_pauses_and_overrides_reach_running_workers_and_survive_a_deploy(fleet):
    def settle():
        # Hints arrive in order, so the workers have looked at whatever was enqueued before this.
        results(echo.enqueue_many([()] * 4))
        return len(journal.read("start"))

    old = fleet.start(processes=2)
    three.pause()
    handles = work.using(queue=three).enqueue_many([(n, 0, n) for n in range(8)])
    assert settle() == 0
    three.resume()
    started(3)
    three.override(concurrency=5)
    started(5)

    three.override(concurrency=2)
    for number in range(3):
        journal.open_gate(number)
    results(handles[:3])
    assert settle() == 5
    three.pause()
    for number in range(3, 5):
        journal.open_gate(number)
    old.terminate()
    old.wait(30)

    fleet.start()
    assert (settle(), three.stats().paused, three.stats().limits.concurrency) == (5, True, 2)
    three.resume()
    started(7)
    assert settle() == 7
    three.clear_overrides()
    started(8)


def test_a_body_can_slow_down_and_callers_can_debounce_and_expire(fleet):
    fleet.start(processes=2)
    slowed = flow.slowed_down.enqueue(2)
    assert slowed.result(30) == 3
    row = WorkflowStatus.objects.get(id=slowed.id)
    assert row.started_at >= Queue.objects.get(name="gpu").paused_until
    assert (row.retries_used, Failure.objects.count()) == (0, 0)

    first = echo.using(dedup_key="k", debounce=3600).enqueue("first")
    asked_at = timezone.now()
    assert echo.using(dedup_key="k", debounce=0.2).enqueue("last") == first
    assert first.result(30) == "last"
    assert WorkflowStatus.objects.get(id=first.id).started_at >= asked_at + timedelta(seconds=0.2)

    holder, late, behind = (
        work.using(queue=flow.keyed, partition_key=1, expires=expires).enqueue(label, gate="go")
        for label, expires in [("holder", None), ("late", 0.1), ("behind", 3600)]
    )
    with pytest.raises(WorkflowCancelled):
        late.result(30)
    journal.open_gate("go")
    results([holder, behind])
    assert journal.labels("start") == ["holder", "behind"]
    until(lambda: WorkflowStatus.objects.get(id=late.id).state == "cancelled")


def test_a_timeout_stops_a_coroutine_at_once_and_a_function_at_its_next_step(fleet):
    (pid,) = fleet.start().workers
    awaited = awork.using(timeout=0.1).enqueue("async", gate="never")
    stepping = flow.endless_steps.enqueue()
    assert (failure(awaited).error_type, failure(stepping).error_type) == ("TimeoutError",) * 2
    assert "Timed out after 0.1 s" in failure(awaited).message
    assert "apass_gate" in failure(awaited).traceback
    assert {1, 2, "async"} <= set(journal.labels("end"))
    assert work.using(timeout=60).enqueue("in time").result(30) == pid


def test_a_body_that_will_not_stop_keeps_its_slot_until_its_process_is_replaced(fleet):
    supervisor = fleet.start("--shutdown-timeout", 0.5)
    neighbour = work.enqueue("neighbour", gate="go")
    (pid,) = {entry.pid for entry in started()}
    stuck = work.using(queue="serial", timeout=0.1).enqueue("stuck", gate="never")
    behind = work.using(queue="serial").enqueue("behind")

    until(lambda: len(supervisor.workers) == 2)
    assert work.enqueue("elsewhere").result(30) != pid
    assert (stuck.status(), behind.status()) == ("running", "enqueued")
    journal.open_gate("go")
    assert neighbour.result(30) == pid
    assert behind.result(30) != pid
    assert is_dead(pid)
    assert failure(stuck).error_type == "TimeoutError"
    assert journal.labels("start").count("stuck") == journal.labels("start").count("neighbour") == 1
