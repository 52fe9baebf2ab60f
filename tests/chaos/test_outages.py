"""One small case of each kind of fault that the harness has found, and those that users report."""

import os
from contextlib import closing, contextmanager

import psutil
import psycopg
import pytest
from django.db import InternalError, OperationalError, connections

from django_durable_queues import WorkflowFailed
from django_durable_queues.models import Failure, Worker, WorkflowStatus
from django_durable_queues.store import db
from django_durable_queues.store.connections import sessions
from django_durable_queues.store.reports import warnings
from django_durable_queues.worker import body_connections
from tests.app.models import Note
from tests.app.workflows.basic import echo, work
from tests.app.workflows.outages import run_sql, write_later
from tests.chaos.proxy import Proxy
from tests.deploy.conftest import Project, database, sql
from tests.support import journal
from tests.support.journal import started, until


@pytest.fixture
def proxy(cluster):
    with closing(Proxy(lambda: cluster.port)) as proxy:
        proxy.url = cluster.url("test_postgres", port=proxy.port)
        yield proxy


def begin():
    with db.atomic():
        pass


@pytest.mark.parametrize("use", [Worker.objects.count, begin])
def test_any_call_on_an_own_connection_gives_up_a_silent_socket(
    transactional_db, proxy, settings, use
):
    settings.DURABLE_QUEUES = {"LEASE": 2}
    usual = connections["default"]
    connections["default"] = own = sessions.separate("test")
    own.settings_dict["PORT"] = proxy.port
    try:
        use()
        proxy.silence()
        with pytest.raises(OperationalError, match=r"silent|closed"):
            use()
        own.close()
        assert Worker.objects.count() == 0
    finally:
        own.close()
        connections["default"] = usual


def test_a_worker_and_its_supervisor_reconnect_when_their_sockets_go_silent(fleet, proxy):
    supervisor = fleet.start(TEST_DATABASE_URL=proxy.url, lease=3, poll=0.2)
    workers = supervisor.workers
    proxy.silence()
    assert echo.enqueue("heard").result(30) == "heard"
    until(lambda: supervisor.log.count("The database is back") >= 2)
    assert supervisor.workers == workers


@pytest.mark.parametrize("fault", ["cut", "late"])
def test_a_claim_that_is_cut_short_or_arrives_late_holds_up_nothing(fleet, proxy, fault):
    """A cut claim keeps its queue's row locked. A late one takes work that nobody knows of."""
    fleet.start("--queue=serial", TEST_DATABASE_URL=proxy.url, lease=3, poll=0.2)
    line = work.using(queue="serial")
    line.enqueue("first").result(30)
    if fault == "cut":
        proxy.cut_a_request()
    else:
        proxy.hold_a_request(3)
    line.enqueue("second").result(30)
    assert proxy.trap is None
    assert journal.labels("end") == ["first", "second"]


def test_a_connection_that_is_lost_while_django_sets_it_up_fails_no_workflow(fleet, proxy):
    fleet.start("--threads=1", TEST_DATABASE_URL=proxy.url, PGTZ="Asia/Tokyo")
    proxy.lose_a_reply(b"TimeZone")
    for text in ("first", "second"):
        assert write_later.enqueue(text, None).result(30) == text
    assert [failure.error_type for failure in Failure.objects.all()] == ["Crash"]


@contextmanager
def read_only(cluster):
    setting = "default_transaction_read_only"
    sql(cluster.url(), f"ALTER SYSTEM SET {setting} = on")
    try:
        sql(cluster.url(), "SELECT pg_reload_conf()")
        until(lambda: db.execute(f"SHOW {setting}") == [("on",)])
        yield
    finally:
        sql(cluster.url(), f"ALTER SYSTEM RESET {setting}")
        sql(cluster.url(), "SELECT pg_reload_conf()")
        until(lambda: db.execute(f"SHOW {setting}") == [("off",)])


@contextmanager
def full_disk(cluster):
    db.execute("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER refuse BEFORE INSERT ON app_note EXECUTE FUNCTION refuse();
        CREATE TRIGGER refuse BEFORE UPDATE ON durable_queues_workflowstatus
            EXECUTE FUNCTION refuse()""")
    try:
        yield
    finally:
        db.execute("DROP FUNCTION refuse CASCADE")


@pytest.mark.parametrize("outage", [read_only, full_disk])
def test_refused_writes_fail_no_workflow_and_end_no_process(fleet, cluster, outage):
    supervisor = fleet.start(poll=0.2)
    workers = supervisor.workers
    handles = [write_later.enqueue("note", "go"), work.enqueue("plain", 0, "go")]
    started(2)
    with outage(cluster):
        journal.open_gate("go")
        until(lambda: len(journal.read("end")) == 2 and "Waiting for the data" in supervisor.log)
    for handle in handles:
        handle.result(30)
    assert Note.objects.count() == 1
    assert journal.labels("start").count("plain") == 1
    assert supervisor.workers == workers


WRITE = "INSERT INTO app_note (text) VALUES ('note') RETURNING text"


def test_a_body_whose_server_takes_no_writes_runs_again_on_a_new_connection(fleet):
    """As when a failover leaves a connection on the server that is now the standby."""
    fleet.start("--threads=1")
    demote = "DO 'BEGIN SET default_transaction_read_only = on; END'"
    run_sql.enqueue(demote).result(30)
    assert run_sql.enqueue(WRITE).result(30) == ("note",)
    (crash,) = Failure.objects.all()
    assert crash.error_type == "Crash"
    assert "in a read-only transaction" in crash.message


def test_only_refused_writes_to_the_queues_own_database_are_an_outage(transactional_db):
    for alias, outage in [("default", "lost"), ("other", None)]:
        with closing(connections["default"].copy(alias)) as wrapper, wrapper.cursor() as cursor:
            cursor.execute("SET default_transaction_read_only = on")
            with pytest.raises(InternalError) as caught:
                cursor.execute(WRITE)
        assert body_connections.outage(caught.value) == outage
    connections["default"].close()


def test_an_error_of_the_bodys_own_making_is_no_outage(fleet):
    fleet.start()
    with pytest.raises(WorkflowFailed, match="statement timeout"):
        run_sql.enqueue("SET statement_timeout = 1", "SELECT pg_sleep(5)").result(30)
    assert WorkflowStatus.objects.get().attempt == 1


def test_a_bodys_connection_gives_up_a_vanished_server_unless_the_project_says_otherwise(
    monkeypatch,
):
    settings = connections.settings["default"]
    monkeypatch.setitem(settings, "OPTIONS", {"connect_timeout": 99})
    body_connections.configure()
    assert settings["OPTIONS"]["tcp_user_timeout"] == 30_000
    assert settings["OPTIONS"]["connect_timeout"] == 99


def test_what_a_body_leaves_in_its_session_does_not_reach_the_next(fleet):
    fleet.start("--threads=1")
    look = "SELECT pg_backend_pid(), current_setting('search_path'), to_regclass('scratch')::text"
    first = run_sql.enqueue(look).result(30)
    run_sql.enqueue("BEGIN", "SET  LOCAL search_path = tenant", "COMMIT").result(30)
    assert run_sql.enqueue(look).result(30) == first
    for statement in [
        "set search_path = tenant",
        "SELECT set_config('search_path', 'tenant', false)",
        "CREATE TEMPORARY TABLE scratch ()",
    ]:
        run_sql.enqueue(statement).result(30)
        assert run_sql.enqueue(look).result(30)[1:] == first[1:]


def test_work_goes_on_in_order_beside_an_open_transaction_which_is_named(fleet, monkeypatch):
    """`python -m tests.chaos held` measures the throughput."""
    monkeypatch.setattr(warnings, "LONG_SECONDS", 0)
    fleet.start("--threads=100")
    with psycopg.connect(os.environ["TEST_DATABASE_URL"], application_name="report") as other:
        other.execute("SELECT pg_current_xact_id()")
        echo.enqueue_many([(1,)] * 3000)
        work.using(queue="serial").enqueue_many((n,) for n in range(30))
        until(lambda: not WorkflowStatus.objects.exclude(state="succeeded").exists())
        assert any("report, idle in" in each.message for each in warnings.read([]))
    assert journal.labels("end") == list(range(30))


def test_the_processes_of_many_isolated_workflows_load_one_after_another(fleet):
    handles = echo.enqueue_many([(n,) for n in range(5)])
    WorkflowStatus.objects.update(crashes=2)
    (worker,) = map(psutil.Process, fleet.start().workers)
    counts = []

    def all_ended():
        counts.append(len(worker.children()))
        return not WorkflowStatus.objects.filter(finished_at=None).exists()

    until(all_ended, timeout=90)
    assert [handle.result() for handle in handles] == list(range(5))
    assert 1 <= max(counts) <= 3


def test_recovery_completes_after_the_database_restarts_in_the_middle_of_it(fleet, cluster):
    fleet.start()
    handle = work.using(queue="serial").enqueue("cut off", 0, "go")
    (body,) = started()
    with closing(psycopg.connect(os.environ["TEST_DATABASE_URL"])) as other:
        other.execute("SELECT FROM durable_queues_workflowstatus FOR UPDATE")
        fleet.kill(body.pid)
        waiting = (
            "pg_stat_activity WHERE wait_event_type = 'Lock' AND application_name ~ 'supervisor'"
        )
        until(lambda: sql(cluster.url(), f"SELECT pid FROM {waiting}"))
        connections.close_all()
        cluster.restart("immediate")
    journal.open_gate("go")
    handle.result(30)
    assert WorkflowStatus.objects.get().attempt == 2
    assert [failure.error_type for failure in Failure.objects.all()] == ["Crash"]


def test_a_spoiled_connection_does_not_go_back_to_djangos_pool(cluster, tmp_path):
    default = database(cluster.url(), OPTIONS={"pool": {"min_size": 1, "max_size": 1}})
    Project(tmp_path, DATABASES={"default": default}).python("""
from django_durable_queues.store import db
from django_durable_queues.worker import body_connections, spoiling

spoiling.watch()
before = db.execute("SHOW search_path")
db.execute("SET search_path = tenant")
body_connections.after_body()
assert db.execute("SHOW search_path") == before
""")
