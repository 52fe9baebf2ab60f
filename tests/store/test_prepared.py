"""A caller's connection, once it has been used often enough to keep statements."""

import signal
import threading
from contextlib import closing

import psycopg
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import DataError, OperationalError, connection, transaction

from django_durable_queues.models import WorkflowStatus
from django_durable_queues.store import db, prepared, wake
from django_durable_queues.store.sql import Statement
from tests.app.workflows.basic import echo
from tests.support.concurrent import elsewhere, in_background, uncommitted, until_blocked
from tests.support.journal import until

DIVIDE = "SELECT 6 / %(n)s::int"


@pytest.fixture(autouse=True)
def warm(transactional_db):
    connection.close()
    for _ in range(prepared.WORTHWHILE_AFTER + 2):
        db.execute("SELECT 1", prepare=True)
    assert prepared.pipeline_of(connection)
    yield
    connection.close()


@pytest.fixture
def hints(cluster, monkeypatch):
    """Call it for the hints that another connection has heard so far."""
    monkeypatch.setattr(wake, "_last_sent", {})
    monkeypatch.setattr(wake, "WINDOW", 20)
    heard = []

    def so_far():
        listener.execute("SELECT 1")
        return heard

    with closing(psycopg.connect(cluster.url("test_postgres"), autocommit=True)) as listener:
        listener.add_notify_handler(lambda notice: heard.append(notice.payload))
        listener.execute(f"LISTEN {wake.CHANNEL}")
        yield so_far


def divide(n):
    return db.execute(DIVIDE, {"n": n}, prepare=True, then=lambda: Statement("SELECT 0", {}))


def test_an_enqueue_commits_and_sends_one_hint(hints):
    key = "it's %s %(id)s $1 \\ ☃"
    handle = echo.using(queue="heavy", idempotency_key=key).enqueue()
    assert hints() == ["heavy"]
    assert elsewhere(lambda: WorkflowStatus.objects.get(id=handle.id).idempotency_key) == key
    assert echo.using(idempotency_key=key).enqueue() == handle


@pytest.mark.parametrize("commit", [True, False])
def test_an_enqueue_and_its_hint_share_the_fate_of_the_transaction(hints, commit):
    with transaction.atomic():
        # The first is what begins the transaction.
        kept = [echo.enqueue(), echo.enqueue()]
        with transaction.atomic():
            echo.using(queue="heavy").enqueue()
            transaction.set_rollback(True)
        assert elsewhere(WorkflowStatus.objects.count) == 0
        assert not wake._last_sent
        transaction.set_rollback(not commit)
    assert WorkflowStatus.objects.count() == len(kept) * commit
    assert hints() == ["default"] * commit


def test_an_error_leaves_the_connection_in_use():
    raw = connection.connection
    with pytest.raises(DataError):
        divide(0)
    assert divide(2) == [(3,)]
    assert connection.connection is raw


def test_a_statement_that_could_not_be_prepared_is_prepared_later():
    read = "SELECT n FROM later"
    with pytest.raises(ImproperlyConfigured):
        db.execute(read, prepare=True)
    db.execute("CREATE TEMP TABLE later AS SELECT 1 AS n")
    assert db.execute(read, prepare=True) == [(1,)]
    assert prepared.pipeline_of(connection)


def test_discarded_statements_cost_no_transaction():
    echo.enqueue()
    db.execute("DISCARD ALL")
    with transaction.atomic():
        assert WorkflowStatus.objects.count() == 1
        assert echo.enqueue().status() == "enqueued"
    assert echo.enqueue().status() == "enqueued"
    assert WorkflowStatus.objects.count() == 3


def test_discarded_statements_fail_no_transaction_of_this_package():
    first, second = echo.enqueue(), echo.enqueue()
    assert first.cancel()
    db.execute("DISCARD ALL")
    assert second.cancel()
    assert {first.status(), second.status()} == {"cancelled"}


def test_a_plan_that_was_made_for_a_tiny_table_does_not_scan_it():
    handle = echo.enqueue()
    db.execute(f"ANALYZE {WorkflowStatus._meta.db_table}")

    def scans():
        db.execute("SELECT pg_stat_force_next_flush()")
        table = f"relid = '{WorkflowStatus._meta.db_table}'::regclass"
        return db.execute(f"SELECT seq_scan FROM pg_stat_user_tables WHERE {table}")

    before = scans()
    assert {handle.status() for _ in range(10)} == {"enqueued"}
    assert scans() == before


def test_a_parameter_is_not_cut_off_at_nul():
    with pytest.raises(DataError, match="NUL"):
        db.execute("SELECT %(text)s::text", {"text": "a\0b"}, prepare=True)
    assert divide(2) == [(3,)]


def test_it_works_inside_the_projects_own_pipeline():
    with connection.connection.pipeline():
        handle = echo.enqueue()
    assert handle.status() == "enqueued"


def test_a_notification_that_comes_with_a_reply_is_passed_on():
    heard = []
    connection.connection.add_notify_handler(lambda notice: heard.append(notice.payload))
    db.execute("LISTEN news")
    db.execute("SELECT pg_notify('news', 'this')", prepare=True)
    assert heard == ["this"]


def test_a_connection_that_the_server_has_closed_is_an_operational_error():
    end = f"SELECT pg_terminate_backend({connection.connection.info.backend_pid}, 30000)"
    elsewhere(lambda: db.execute(end))
    with pytest.raises(OperationalError):
        echo.enqueue()
    connection.close_if_unusable_or_obsolete()
    assert echo.enqueue().status() == "enqueued"
    assert WorkflowStatus.objects.count() == 1


def test_an_interrupted_statement_is_cancelled_and_no_later_one_gets_its_reply(request):
    def interrupt():
        until_blocked()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A process that was started in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    lock = "SELECT pg_advisory_xact_lock(1)"
    with uncommitted(lambda: db.execute(lock)):
        in_background(interrupt)
        with pytest.raises(KeyboardInterrupt):
            db.execute(lock, prepare=True)
        until(lambda: not db.execute("SELECT pid FROM pg_locks WHERE NOT granted"))
    assert divide(2) == [(3,)]
