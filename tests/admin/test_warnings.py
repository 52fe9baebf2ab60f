import os
from contextlib import closing

import psycopg
import pytest

from django_durable_queues.models import Queue
from django_durable_queues.store.reports import load, warnings
from tests.admin.rows import LOAD, add, add_worker
from tests.support import journal
from tests.support.cluster import Cluster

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


@pytest.fixture(scope="module")
def primary():
    with Cluster(fsync=False, settings={"max_prepared_transactions": 1}) as primary:
        yield primary


@pytest.fixture
def sql(primary, monkeypatch):
    """Runs a statement on a server of its own, where the warnings are then read too."""
    with psycopg.connect(primary.url(), autocommit=True) as connection:
        monkeypatch.setattr(warnings.db, "execute", connection.execute)
        yield connection.execute


def test_a_prepared_transaction_is_named(sql, monkeypatch):
    sql("BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'transfer'")
    assert warnings.read([]) == []
    monkeypatch.setattr(warnings, "LONG_SECONDS", 0)
    [warning] = warnings.read([])
    assert "prepared transaction “transfer” (postgres) has held back vacuum for" in (
        warning.message
    )
    sql("ROLLBACK PREPARED 'transfer'")
    assert warnings.read([]) == []


@pytest.mark.parametrize(("slot", "named"), [("", "replica of"), ("reports", "slot “reports”")])
def test_a_replica_that_holds_back_vacuum_is_named(primary, sql, monkeypatch, slot, named):
    monkeypatch.setattr(warnings, "LONG_TRANSACTIONS", 10)
    if slot:
        sql("SELECT pg_create_physical_replication_slot(%s)", [slot])
    settings = {"hot_standby_feedback": True, "wal_receiver_status_interval": 1}
    settings |= {"primary_slot_name": slot}
    with (
        Cluster(fsync=False, settings=settings, primary=primary) as replica,
        closing(psycopg.connect(replica.url())) as report,
    ):
        report.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        held = "SELECT backend_xmin FROM pg_stat_replication"
        held += " UNION ALL SELECT xmin FROM pg_replication_slots"
        journal.until(lambda: any(xmin for (xmin,) in sql(held)))
        assert warnings.read([]) == []
        for _ in range(11):
            sql("SELECT pg_current_xact_id()")
        [warning] = warnings.read([])
        replica.stop("immediate")
    assert named in warning.message
    assert "transactions, which slows every queue" in warning.message
    if slot:
        # The slot outlives its replica.
        assert warnings.read([]) == [warning]
        journal.until(lambda: not sql("SELECT active FROM pg_replication_slots").fetchone()[0])
        sql("SELECT pg_drop_replication_slot(%s)", [slot])
