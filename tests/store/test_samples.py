from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F

from django_durable_queues.models import Sample, WorkflowStatus
from django_durable_queues.store.reports import load, samples
from tests.admin.rows import add, add_worker, ago

pytestmark = pytest.mark.django_db

HOUR, DAY, WEEK = samples.PERIODS


def ended(count, state="succeeded", seconds=5, **fields):
    times = {"due_at": ago(seconds=seconds + 4), "started_at": ago(seconds=seconds + 1)}
    add(count, state, finished_at=ago(seconds=seconds), **times, **fields)


def pass_time(seconds):
    length = timedelta(seconds=seconds)
    for sample in Sample.objects.order_by("at"):
        Sample.objects.filter(id=sample.id).update(at=F("at") - length, until=F("until") - length)
    WorkflowStatus.objects.update(finished_at=F("finished_at") - length)


def test_a_sample_holds_each_queue_and_their_total():
    add(3, queue="a", due_at=ago(seconds=100))
    ended(6, queue="a")
    ended(2, "failed", queue="b")
    ended(9, "cancelled", queue="b")
    ended(9, queue="a", seconds=500)
    assert samples.take()
    for reach in samples.PERIODS:
        [a], [b], [idle], [total] = (samples.history(q, reach) for q in ["a", "b", "c", ""])
        assert (a.backlog, round(a.oldest_wait, -2), round(a.mean_wait)) == (3, 100, 3)
        assert (round(a.succeeded * 59), a.failed, round(b.failed * 59)) == (6, 0, 2)
        assert idle[1:] == (0, 0, 0, 0, 0)
        assert (total.backlog, total.succeeded, total.failed) == (3, a.succeeded, b.failed)


@pytest.mark.django_db(transaction=True)
def test_many_supervisors_count_a_workflow_once():
    def take(_):
        samples.take()
        connection.close()

    ended(7)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(take, range(12)))
    pass_time(20)
    ended(1)
    samples.take()
    for period in samples.PERIODS.values():
        rows = Sample.objects.filter(period=period, queue="default")
        assert sum(row.succeeded for row in rows) == 8


def test_what_no_chart_reaches_is_forgotten():
    samples.take()
    pass_time(2 * DAY)
    samples.take()
    assert [len(samples.history("", reach)) for reach in (HOUR, DAY, WEEK)] == [1, 1, 2]
    assert Sample.objects.count() == 4


def test_throughput_is_the_same_before_and_after_a_sample():
    add_worker("default", workflows={"job": {}})
    add(240)
    ended(100)
    ended(20, "failed")
    for _ in range(2):
        read = load.read({})["default"]
        assert read.throughput == pytest.approx(2, rel=0.2)
        assert read.time_to_drain.total_seconds() == pytest.approx(240 / read.throughput)
        samples.take()


def test_a_reader_counts_a_bounded_number_and_the_time_that_they_cover(monkeypatch):
    monkeypatch.setattr(
        samples, "THROUGHPUT", samples.THROUGHPUT.replace("OFFSET 5000", "OFFSET 9")
    )
    ended(10, seconds=50)
    ended(500)
    add()
    assert load.read({})["default"].throughput == pytest.approx(1, rel=0.5)
