import os

import psycopg
import pytest

from django_durable_queues.models import Queue
from django_durable_queues.store import load, warnings
from tests.admin.rows import LOAD, add, add_worker

pytestmark = pytest.mark.django_db


def read():
    return warnings.read(load.read({}).values())


def test_names_that_no_worker_of_the_queue_knows():
    add(name="known")
    add(name="gone")
    add_worker("default", workflows={"known": {}})
    add_worker("other", workflows={"gone": {}})
    [warning] = read()
    assert (warning.code, warning.queue) == ("unknown_workflow", "default")
    assert "knows gone." in warning.message
    add_worker("default", workflows={"gone": {}})
    assert read() == []


def test_a_halted_line(staff):
    Queue.objects.create(name="halting", declared={"concurrency": 1, "ordered": True})
    add(1, "failed", queue="halting")
    assert read() == []
    [row] = add(1, "failed", queue="halting", holds_turn=True)
    assert [(w.code, w.workflow) for w in read()] == [("halted", row.id)]
    text = staff("view_queue").get(LOAD).text
    assert "is halted" in text
    assert row.id not in text


@pytest.mark.django_db(transaction=True)
def test_a_long_transaction_is_named_without_its_statement(monkeypatch):
    assert read() == []
    with psycopg.connect(os.environ["TEST_DATABASE_URL"], application_name="report") as other:
        other.execute("SELECT pg_current_xact_id(), 'secret'")
        assert read() == []
        monkeypatch.setattr(warnings, "LONG_SECONDS", 0)
        [warning] = read()
        assert f"process {other.info.backend_pid} " in warning.message
        assert "report, idle in transaction" in warning.message
        assert "secret" not in warning.message
        other.commit()
        other.execute("SELECT 'holds no snapshot between statements'")
        assert read() == []
