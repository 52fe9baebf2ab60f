"""A worker's own connection, direct and behind PgBouncer."""

from contextlib import closing, nullcontext

import pytest
from django.db import DataError, connections, transaction

from django_durable_queues.store import db
from django_durable_queues.store.connections.link import OUTAGE, Link
from django_durable_queues.store.sql import Statement
from tests.app.workflows.basic import limited, work
from tests.deploy.conftest import sql
from tests.support import journal

ECHO = "SELECT %(value)s::text, pg_backend_pid()"


@pytest.fixture
def pooler(cluster, transactional_db):
    with cluster.pgbouncer(default_pool_size=3, server_round_robin=1) as port:
        yield port


@pytest.fixture(params=["direct", "pooled"])
def link(request, transactional_db):
    own = connections["default"]
    link = Link("test")
    if request.param == "pooled":
        link.wrapper.settings_dict["PORT"] = request.getfixturevalue("pooler")
    with closing(link.wrapper):
        link.connect()
        assert link.pooled == (request.param == "pooled")
        yield link
    connections["default"] = own


def echo(link, value):
    [[(echoed, _)]] = link.run([Statement(ECHO, {"value": value})])
    return echoed


def test_values_pass_unchanged(link):
    values = [None, "", "it's", "\\'); --", "%s %(value)s $1", "é\n☃", "x" * 2**20]
    assert [echo(link, value) for value in values] == values


def test_every_transaction_has_the_timeouts(link):
    show = "SELECT current_setting('lock_timeout'), current_setting('transaction_isolation')"
    assert link.run([Statement(show, {})]) == [[("10s", "read committed")]]
    with db.atomic():
        assert db.execute(show) == [("10s", "read committed")]


def test_a_lost_statement_does_nothing_twice_and_fails_no_workflow(link):
    add = Statement("INSERT INTO app_note (text) VALUES ('once')", {})
    batch = [add, Statement(ECHO, {"value": 1})]
    link.run(batch)
    [(name,)] = db.execute(
        "SELECT name FROM pg_prepared_statements WHERE statement ~ '1::text, pg_back'"
    )
    db.execute(f"DEALLOCATE {name}")
    if not link.pooled:
        with pytest.raises(OUTAGE, match="has been reset") as outage:
            link.run(batch)
        link.drop(outage.value)
        link.connect()
    link.run(batch)
    assert db.execute("SELECT count(*) FROM app_note") == [(2,)]


def test_it_goes_on_after_an_error_and_after_a_rollback(link):
    assert echo(link, "before") == "before"
    with pytest.raises(DataError):
        link.run([Statement("SELECT 1 / %(n)s::int", {"n": 0})])
    with db.atomic():
        for _ in range(20):
            db.execute("SELECT 1", prepare=True)
        transaction.set_rollback(True)
    assert echo(link, "after") == "after"


def test_two_transactions_on_their_way_each_get_their_own_reply(link):
    divide = "SELECT 6 / %(n)s::int"
    for first, second in [(1, 2), (0, 3), (6, 0)]:
        link.send([Statement(divide, {"n": first})])
        link.send([Statement(divide, {"n": second})])
        for n in (first, second):
            with nullcontext() if n else pytest.raises(DataError):
                assert link.receive() == [[(6 // (n or 1),)]]
    assert echo(link, "after") == "after"


def test_behind_a_pooler_workers_share_a_limit_and_outlast_lost_connections(cluster, pooler, fleet):
    url = cluster.url("test_postgres", port=pooler)
    fleet.start(TEST_DATABASE_URL=url, processes=2)
    handles = []

    def keep_a_backlog():
        if len(handles) - len(journal.read("start")) < 40:
            labels = range(len(handles), len(handles) + 40)
            handles.extend(work.using(queue=limited).enqueue_many([(n, 0.05) for n in labels]))
        return len({entry.pid for entry in journal.read("start")}) == 2

    journal.until(keep_a_backlog)
    workers = "pg_stat_activity WHERE application_name ~ 'worker$'"
    journal.until(lambda: sql(cluster.url(), f"SELECT pg_terminate_backend(pid) FROM {workers}"))
    keep_a_backlog()
    for handle in handles:
        handle.result(30)
    assert sorted(journal.labels("start")) == list(range(len(handles)))
    assert journal.peak() <= 10
