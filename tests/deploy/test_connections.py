"""Connections neither leak nor outlive their use."""

import asyncio

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import OperationalError, connection, connections, transaction

from django_durable_queues.api import polling, sharing
from django_durable_queues.durable.io import AWAITING
from django_durable_queues.store import db, prepared
from django_durable_queues.worker import body_connections
from django_durable_queues.worker.pools.threads import Threads
from tests.deploy.conftest import Project, database, sql
from tests.support import journal


def backend():
    return db.execute("SELECT pg_backend_pid()")[0][0]


def is_connected(pid):
    return bool(db.execute("SELECT 1 FROM pg_stat_activity WHERE pid = %(pid)s", {"pid": pid}))


def borrow():
    """From a thread without a connection, whatever earlier tests left in asgiref's own."""

    async def call():
        await sync_to_async(connections.close_all)()
        return await sharing.to_async(backend)()

    return asyncio.run(call())


@pytest.mark.django_db(transaction=True)
def test_a_shared_connection_is_reused_replaced_when_lost_and_closed_when_idle(monkeypatch):
    monkeypatch.setattr(sharing, "LINGER", 2)
    first = borrow()
    assert borrow() == first
    db.execute("SELECT pg_terminate_backend(%(pid)s, 10000)", {"pid": first})
    second = borrow()
    assert second != first
    monkeypatch.setattr(sharing, "LINGER", 0)
    journal.until(lambda: not is_connected(second))


@pytest.mark.django_db(transaction=True)
def test_a_caller_with_a_connection_uses_that():
    with transaction.atomic():
        assert async_to_sync(sharing.to_async(backend))() == backend()


@pytest.mark.django_db(transaction=True)
def test_an_idle_thread_closes_its_connection_and_opens_another(monkeypatch):
    monkeypatch.setattr(body_connections, "CLOSE_WHEN_IDLE", 0.05)
    connection.ensure_connection()
    pids, threads = [], Threads()
    threads.grow(1)
    for count in (1, 2):
        threads.submit(lambda: pids.append(backend()))
        journal.until(lambda count=count: len(pids) == count)
        journal.until(lambda: not is_connected(pids[-1]))
    assert pids[0] != pids[1]


@pytest.mark.django_db(transaction=True)
def test_a_wait_that_ends_in_an_outage_says_so():
    def refused(keys):
        raise OperationalError("connection refused")

    with pytest.raises(TimeoutError, match="could not be read: connection refused"):
        asyncio.run(polling.wait(AWAITING, refused, 1, 0.01, "it"))


POOLED = """
from concurrent.futures import ThreadPoolExecutor
from tests.deploy.project.workflows import query

# More callers than the pool has connections, each of which holds one while it waits.
def call(_):
    try:
        return query.enqueue(0.01).result(60)
    finally:
        django.db.connection.close()

pids = {*ThreadPoolExecutor(8).map(call, range(16))}
pids |= {handle.result(60) for handle in query.enqueue_many([(0.1,)] * 10)}
assert len(pids) <= 2 * 2, pids
"""


def test_bodies_and_waiters_stay_within_djangos_pool(url, tmp_path, workers):
    default = database(url, OPTIONS={"pool": {"min_size": 1, "max_size": 2}})
    project = Project(tmp_path, DATABASES={"default": default})
    default["OPTIONS"]["pool"]["timeout"] = 0.05
    impatient = Project(tmp_path, DATABASES={"default": default})
    supervisor = workers.launch("--processes=2", **impatient.variables)
    project.python(POOLED)
    # Bodies that got no connection in time ran again, though they have no retries.
    assert sql(url, "SELECT max(attempt) > 1 FROM durable_queues_workflowstatus") == [(True,)]
    supervisor.terminate()
    assert supervisor.wait(30) == 0
    clients = "SELECT count(*) FROM pg_stat_activity WHERE datname = 'deploy' AND client_port > 0"
    journal.until(lambda: sql(url, clients) == [(1,)])


@pytest.mark.django_db(transaction=True)
def test_a_statement_outlives_a_discard_that_psycopg_does_not_notice():
    connection.close()
    for _ in range(2):
        for _ in range(2 * prepared.WORTHWHILE_AFTER):
            assert db.execute("SELECT 1", prepare=True) == [(1,)]
        connection.connection.pgconn.exec_(b"DEALLOCATE ALL")
    connection.close()
