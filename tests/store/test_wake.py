"""The hints that wake workers."""

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from django_durable_queues.store import wake
from tests.app.workflows.basic import echo

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def hints(monkeypatch):
    """A connection hears its own notifications before its statement returns."""
    monkeypatch.setattr(wake, "_last_sent", {})
    heard = []
    connection.cursor().execute(f"LISTEN {wake.CHANNEL}")
    connection.connection.add_notify_handler(lambda notice: heard.append(notice.payload))
    yield heard
    connection.close()


@pytest.mark.parametrize(("commit", "expected"), [(True, ["heavy"]), (False, [])])
def test_a_hint_is_sent_after_the_commit_and_outside_the_callers_transaction(
    hints, django_assert_num_queries, commit, expected
):
    with transaction.atomic():
        with django_assert_num_queries(1) as queries:
            echo.using(queue="heavy").enqueue()
        assert "notify" not in queries[0]["sql"].lower()
        transaction.set_rollback(not commit)
    assert hints == expected


def test_a_debounce_sends_its_hint_once_it_has_moved_the_due_time(hints, monkeypatch):
    monkeypatch.setattr(wake, "WINDOW", 0)
    echo.using(dedup_key="k", debounce=3600).enqueue()
    with CaptureQueriesContext(connection) as queries:
        echo.using(dedup_key="k", debounce=1).enqueue()
    assert "pg_notify" in queries[-1]["sql"]


def test_a_burst_of_enqueues_sends_one_hint_for_each_queue(hints, monkeypatch):
    monkeypatch.setattr(wake, "WINDOW", 20)
    for queue in ["heavy", "serial"] * 3:
        echo.using(queue=queue).enqueue()
    assert hints == ["heavy", "serial"]
