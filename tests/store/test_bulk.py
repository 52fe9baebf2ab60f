"""Actions on all that a queryset matches."""

import pytest

from django_durable_queues.models import Failure, Request, WorkflowStatus
from django_durable_queues.store import bulk, db
from django_durable_queues.store.cancel import apply_cancels
from django_durable_queues.store.expire import expire
from django_durable_queues.store.reports import details
from django_durable_queues.store.sql import WORKFLOW
from tests.admin.rows import add
from tests.app.workflows.basic import echo
from tests.support.claimant import Claimant, handle_in, ids

pytestmark = pytest.mark.django_db(transaction=True)

STATES = ["succeeded", "failed", "cancelled", "running", "delayed", "enqueued"]


def everything():
    return WorkflowStatus.objects.all()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(bulk, "BATCH", 2)


@pytest.mark.parametrize(
    ("action", "changes"),
    [
        (bulk.retry, {"failed": "enqueued", "cancelled": "enqueued"}),
        (bulk.cancel, {"running": "running", "delayed": "cancelled", "enqueued": "cancelled"}),
        (bulk.run_now, {"delayed": "enqueued"}),
        (bulk.delete, {"succeeded": None, "failed": None, "cancelled": None}),
    ],
)
def test_an_action_changes_only_the_states_that_it_applies_to(action, changes):
    handles = {state: handle_in(state, echo) for state in STATES}
    assert bulk.complete(action(everything())) == (len(changes),) * 3
    states = {str(id): state for id, state in everything().values_list("id", "state")}
    assert {was: states.get(handle.id) for was, handle in handles.items()} == {
        state: changes.get(state, state) for state in STATES
    }
    assert Failure.objects.exists() == (action is not bulk.delete)


def test_progress_comes_after_each_batch_and_what_no_longer_matches_is_left():
    handles = echo.enqueue_many([()] * 5)
    action = bulk.cancel(everything().filter(state="enqueued"))
    assert [next(action), next(action)] == [(5, 0, 0), (5, 2, 2)]
    latecomer = echo.enqueue()
    assert ids(Claimant().claim()) == [handles[2].id]
    assert list(action) == [(5, 4, 3), (5, 5, 4)]
    assert not everything().filter(cancelling=True).exists()
    assert latecomer.status() == "enqueued"


def test_a_retry_ends_though_its_workflows_fail_again():
    for _ in range(3):
        handle_in("failed", echo)
    worker, steps = Claimant(), []
    for progress in bulk.retry(everything()):
        steps.append(progress.changed)
        for claimed in worker.claim(total=3):
            worker.fail(claimed)
    assert steps == [0, 2, 3]


def test_delete_keeps_what_halts_a_line_or_is_still_needed():
    halting = handle_in("failed", echo.using(queue="halting"))
    parent, child = handle_in("failed", echo), handle_in("succeeded", echo)
    everything().filter(id=child.id).update(parent=parent.id, relation="child")
    assert bulk.complete(bulk.delete(everything().exclude(id=parent.id))).changed == 0
    assert bulk.complete(bulk.delete(everything())).changed == 2
    assert str(everything().get().id) == halting.id


def rows_scanned():
    """By this connection, in a transaction, since it last reported its statistics."""
    sql = "SELECT seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = %(table)s"
    return db.execute(sql, {"table": WORKFLOW})[0][0]


ACTS = {
    "cancel": lambda parent: apply_cancels(),
    "delete": lambda parent: bulk.complete(bulk.delete(everything())).total == 4,
    "family": lambda parent: details.family(parent.id),
}


@pytest.mark.parametrize("act", ACTS)
def test_one_large_family_does_not_make_each_child_scan_the_table(act):
    with db.atomic():
        [parent] = add(1, "waiting")
        children = add(500, parent_id=parent.id, relation="child")
        add(4, "succeeded")
        Request.objects.bulk_create(
            Request(workflow_id=child.id, kind="cancel", children=True) for child in children[:20]
        )
        db.execute(f"ANALYZE {WORKFLOW}")
        before = rows_scanned()
        assert ACTS[act](parent)
        # Less than once for each.
        assert rows_scanned() - before < 2 * len(children)
        assert db.execute("SHOW enable_seqscan") == [("on",)]
        db.connection().set_rollback(True)


def test_expiring_does_not_scan_the_table_on_a_connection_with_default_settings():
    with db.atomic():
        add(5000, "succeeded")
        add(20, expires_at="2000-01-01T00:00Z")
        db.execute(f"ANALYZE {WORKFLOW}")
        before = rows_scanned()
        assert expire() == 20
        assert rows_scanned() == before
        db.connection().set_rollback(True)


def test_plans_made_while_the_table_was_small_do_not_scan_it_once_it_has_grown():
    def cancel_retry_and_delete():
        handle = echo.enqueue()
        assert [handle.cancel(), handle.retry(), handle.cancel()] == [True] * 3
        assert bulk.complete(bulk.delete(everything().filter(bulk.among([handle.id])))).changed

    def reported():
        db.execute("SELECT pg_stat_force_next_flush()")
        sql = "SELECT seq_tup_read FROM pg_stat_user_tables WHERE relname = %(table)s"
        return db.execute(sql, {"table": WORKFLOW})[0][0]

    add(1)
    db.execute(f"ANALYZE {WORKFLOW}")
    for _ in range(10):
        cancel_retry_and_delete()
    rows = add(500)
    before = reported()
    cancel_retry_and_delete()
    assert reported() - before < len(rows)
