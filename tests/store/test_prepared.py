"""A caller's connection, once it has been used often enough to keep statements."""

import signal
import threading
from contextlib import closing

import psycopg
import pytest
from django.db import DataError, InternalError, OperationalError, connection, transaction

from django_durable_queues.models import WorkflowStatus
from django_durable_queues.store import db, prepared, wake
from tests.app.workflows.basic import echo
from tests.support.concurrent import elsewhere, in_background, uncommitted, until_blocked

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
    return db.execute(DIVIDE, {"n": n}, prepare=True, then=lambda: db.Statement("SELECT 0", {}))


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


def test_a_statement_that_an_aborted_transaction_could_not_prepare_is_prepared_later():
    with transaction.atomic():
        with transaction.atomic():
            with pytest.raises(DataError):
                db.execute("SELECT 1 / 0")
            with pytest.raises(InternalError, match="transaction is aborted"):
                divide(2)
            transaction.set_rollback(True)
        assert divide(2) == [(3,)]


def test_a_connection_that_the_server_has_closed_is_an_operational_error():
    end = f"SELECT pg_terminate_backend({connection.connection.info.backend_pid}, 30000)"
    elsewhere(lambda: db.execute(end))
    with pytest.raises(OperationalError):
        echo.enqueue()
    connection.close_if_unusable_or_obsolete()
    assert echo.enqueue().status() == "enqueued"
    assert WorkflowStatus.objects.count() == 1


def test_after_an_interrupt_no_later_statement_gets_the_old_reply(request):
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
    assert divide(2) == [(3,)]
