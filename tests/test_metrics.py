"""The Prometheus metrics and the SQL view."""

import importlib
import sys

import pytest
from django.core.management import call_command
from django.db import connection
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families

from django_durable_queues import metrics
from django_durable_queues.models import Wait, WorkflowStatus
from tests.admin.rows import add, ago
from tests.app.workflows.basic import echo, serial, three
from tests.support.claimant import Claimant, handle_in


def scrape(rf):
    text = metrics.view(rf.get("/")).content.decode()
    return {
        (sample.name.removeprefix("durable_queues_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def load(queue, columns):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {columns} FROM durable_queues_load WHERE queue = %s", [queue])
        return cursor.fetchone()


def test_a_scrape_gives_the_load(transactional_db, rf):
    handle_in("failed", echo.using(queue="three"))
    echo.using(queue="three").enqueue_many([()] * 5)
    Claimant().claim("three", 3)
    add(queue='x"} 1\nforged{a="\x1b', due_at=ago(hours=1))
    serial.pause()
    found, odd = scrape(rf), 'x"} 1\\nforged{a="\\x1b'
    states = [found["workflows", state, "three"] for state in ("running", "enqueued", "failed")]
    assert states == [3, 2, 1]
    assert found["limit", "concurrency", "three"] == 3
    assert found["held_back", "concurrency", "three"] == found["paused", "serial"] == 1
    assert found["throughput_per_second", "three"] > 0
    assert found["drain_seconds", "three"] > 0
    assert found["oldest_wait_seconds", odd] >= 3600
    assert (found["warnings", "no_worker", odd], found["workers", odd]) == (1, 0)
    assert metrics.view(rf.post("/")).status_code == 405


def test_registering_needs_no_database():
    registry = CollectorRegistry(auto_describe=True)
    registry.register(metrics.Collector())
    with pytest.raises(ValueError, match="durable_queues_workflows"):
        registry.register(metrics.Collector())


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    monkeypatch.delitem(sys.modules, metrics.__name__)
    with pytest.raises(ImportError, match=r"pip install 'django-durable-queues\[prometheus\]'"):
        importlib.import_module(metrics.__name__)


def test_the_views_demand_is_what_could_run_now(transactional_db):
    echo.using(queue="three").enqueue_many([()] * 6)
    assert load("three", "enqueued, workers, demand") == (6, 0, 6)
    Claimant().claim("three", 2)
    assert load("three", "enqueued, running, workers, concurrency, demand") == (4, 2, 1, 3, 3)
    for limit, demand in [(5, 5), (1, 2), (None, 6)]:
        three.override(concurrency=limit)
        assert load("three", "concurrency, demand") == (limit, demand)
    three.pause()
    assert load("three", "paused, demand") == (True, 2)
    assert load("serial", "paused, demand, oldest_wait_seconds") == (False, 0, 0)
    call_command("flush", interactive=False)
    assert load("three", "demand") is None


def test_the_view_counts_what_only_a_worker_would_put_in_line(transactional_db):
    add(state="delayed", due_at=ago(hours=-1))
    handle = echo.enqueue()
    WorkflowStatus.objects.filter(id=handle.id).update(state="waiting", due_at=None)
    Wait.objects.create(workflow_id=handle.id, target_id=handle.id, group=1, kind="message")
    assert load("default", "delayed, waiting, due, demand") == (1, 1, 0, 0)
    handle.send("hello")
    add(state="delayed", due_at=ago(hours=1))
    assert load("default", "due, demand, oldest_wait_seconds >= 3600") == (2, 2, True)
