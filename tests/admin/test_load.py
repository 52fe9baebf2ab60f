from datetime import timedelta

import pytest

from django_durable_queues.limits import Limits
from django_durable_queues.models import Queue
from django_durable_queues.store.reports import counts, load
from django_durable_queues.store.reports.counts import Count
from tests.admin.rows import LOAD, add, add_worker, ago

pytestmark = pytest.mark.django_db


def test_each_queue_counts_its_own_states():
    add(1, "running", queue="a", worker=add_worker("a"))
    for count, state in enumerate(["enqueued", "delayed", "waiting", "failed", "succeeded"], 2):
        add(count, state, queue="a")
        add(1, state, queue="b")
    a = load.read({})["a"]
    assert (a.running, a.enqueued, a.delayed, a.waiting, a.failed) == (1, *map(Count, [2, 3, 4, 5]))


@pytest.mark.parametrize("state", ["enqueued", "delayed", "waiting", "failed"])
def test_a_queue_appears_if_it_is_declared_was_served_or_has_rows(state):
    Queue.objects.create(name="served")
    add(1, state, queue="rows")
    assert list(load.read({"declared": Limits()})) == ["declared", "rows", "served"]


def test_the_limits_are_those_of_live_workers_or_else_of_the_code():
    Queue.objects.create(name="a", declared={"concurrency": 2})
    declared = {"a": Limits(concurrency=9)}
    assert load.read(declared)["a"].slots == 9
    add_worker("a")
    Queue.objects.update(workers=1)
    assert load.read(declared)["a"].slots == 2


@pytest.mark.parametrize(
    ("limits", "slots"),
    [
        ({}, None),
        ({"worker_concurrency": 3}, 6),
        ({"worker_concurrency": 3, "concurrency": 5}, 5),
        ({"worker_concurrency": 2, "concurrency": 5}, 4),
    ],
)
def test_slots_are_the_tightest_limit(limits, slots):
    Queue.objects.create(name="a", declared=limits)
    add_worker("a")
    add_worker("a")
    assert load.read({})["a"].slots == slots


@pytest.mark.parametrize("fields", [{"priority": -100}, {"priority": 100}, {"name": "z"}, {}])
def test_the_oldest_wait_is_found_behind_other_work(fields):
    add(50 if fields else 1)
    add(due_at=ago(hours=2), **fields)
    add(1, "delayed", due_at=ago(hours=9))
    assert load.read({})["default"].oldest_wait // timedelta(hours=1) == 2


def test_the_page_counts_every_state(admin_client):
    for count, state in enumerate(["delayed", "waiting", "failed", "succeeded", "cancelled"], 1):
        add(count, state)
        assert f">{count} {state}</a>" in admin_client.get(LOAD).text


def test_work_with_no_live_worker_is_warned_of(admin_client):
    add(queue="heavy")
    add(1, "failed", queue="limited")
    add_worker("heavy", draining=True)
    add_worker("heavy", lease_expires_at=ago(seconds=1))
    assert "The queue “heavy” has work, but no live worker" in admin_client.get(LOAD).text
    add_worker("heavy")
    assert "no live worker" not in admin_client.get(LOAD).text


@pytest.mark.parametrize("state", ["enqueued", "delayed", "waiting", "failed"])
def test_too_many_to_count_are_estimated_and_the_page_says_so(admin_client, monkeypatch, state):
    add(500, state)
    monkeypatch.setattr(counts, "MAX_COUNTED", 100)
    assert getattr(load.read({})["default"], state) == Count(500)
    assert "≈" not in admin_client.get(LOAD).text

    monkeypatch.setattr(counts, "SAMPLE_PAGES", 2)
    count = getattr(load.read({})["default"], state)
    assert not count.exact
    assert count.value > 100
    assert "≈ marks an estimate" in admin_client.get(LOAD).text


def test_a_large_backlog_leaves_a_small_one_exact(monkeypatch):
    monkeypatch.setattr(counts, "MAX_COUNTED", 100)
    monkeypatch.setattr(counts, "SAMPLE_PAGES", 1)
    add(2000, queue="large")
    add(7, queue="small")
    assert load.read({})["small"].enqueued == Count(7)
