"""Following, cancelling and retrying a workflow."""

import math
import pickle
from datetime import timedelta
from uuid import UUID, uuid4

import pytest
from django.db import transaction
from django.db.transaction import TransactionManagementError

from django_durable_queues import WorkflowCancelled, WorkflowFailed, WorkflowNotFound, get_handle
from django_durable_queues.models import Request, WorkflowStatus
from tests.app.workflows.basic import echo
from tests.support.claimant import Claimant, handle_in, ids
from tests.support.concurrent import elsewhere, in_background, uncommitted

pytestmark = pytest.mark.django_db(transaction=True)


def test_get_handle_takes_any_spelling_of_an_id():
    handle = echo.enqueue()
    for id in (handle.id, UUID(handle.id), f" {handle.id.upper()}\n"):
        found = get_handle(id)
        assert (found.id, found.created) == (handle.id, False)
        assert {found} == {handle}


@pytest.mark.parametrize("id", ["", "nonsense", "\0", None, 7])
def test_a_malformed_id_is_named_without_a_query(id, django_assert_num_queries):
    with django_assert_num_queries(0), pytest.raises(WorkflowNotFound, match="not a workflow id"):
        get_handle(id)


def test_an_unknown_id_is_named():
    id = uuid4()
    with pytest.raises(WorkflowNotFound, match=str(id)):
        get_handle(id)


@pytest.mark.parametrize("method", ["status", "result", "cancel", "retry"])
def test_the_handle_of_a_deleted_workflow_says_so(method):
    handle = echo.enqueue()
    WorkflowStatus.objects.all().delete()
    with pytest.raises(WorkflowNotFound, match="pruned"):
        getattr(handle, method)()


@pytest.mark.parametrize("value", [None, 0, ("a", b"b")])
def test_result_waits_for_the_return_value(value):
    handle, worker = echo.enqueue(), Claimant()
    waiting = in_background(handle.result)
    worker.succeed(worker.claim()[0], value)
    assert waiting.result(30) == value


@pytest.mark.parametrize("timeout", [0, -1, 0.01, timedelta(milliseconds=10)])
def test_a_timeout_names_the_workflow_and_leaves_it_alone(timeout):
    handle = echo.enqueue()
    with pytest.raises(TimeoutError, match=handle.id):
        handle.result(timeout)
    assert handle.status() == "enqueued"


@pytest.mark.parametrize(
    ("detail", "message"),
    [("a\0b", "a\\x00b"), (math.nan, "nan"), (10**100, "1" + "0" * 100)],
    ids=["NUL", "NaN", "long integer"],
)
def test_a_failure_comes_back_as_readable_text(detail, message):
    handle, worker = echo.enqueue(), Claimant()
    worker.fail(worker.claim()[0], OSError(detail))
    with pytest.raises(WorkflowFailed) as caught:
        handle.result()
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.error_type, error.message) == ("OSError", message)
        assert str(error) == error.traceback.strip() == f"OSError: {message}"


def test_inside_a_transaction_result_returns_but_does_not_wait():
    ended, pending = handle_in("succeeded", echo), echo.enqueue()
    with transaction.atomic():
        assert ended.result() is None
        with pytest.raises(TransactionManagementError, match="Wait after the commit"):
            pending.result(30)
        with pytest.raises(TimeoutError):
            pending.result(0)


@pytest.mark.parametrize("state", ["enqueued", "delayed"])
def test_a_cancel_needs_no_worker(state):
    handle = handle_in(state, echo)
    assert handle.cancel() is True
    assert handle.status() == WorkflowStatus.objects.get().state == "cancelled"
    with pytest.raises(WorkflowCancelled, match=handle.id):
        handle.result()
    assert Claimant().claim() == []
    assert not Request.objects.exists()


@pytest.mark.parametrize("state", ["succeeded", "failed", "cancelled"])
def test_what_has_ended_cannot_be_cancelled(state):
    handle = handle_in(state, echo)
    assert (handle.cancel(), handle.status()) == (False, state)


def test_a_cancelled_workflow_runs_until_its_body_stops_and_then_has_no_result():
    handle, worker = echo.enqueue(), Claimant()
    (claimed,) = worker.claim()
    assert (handle.cancel(), handle.status()) == (True, "running")
    assert worker.succeed(claimed, "too late") == "cancelled"
    with pytest.raises(WorkflowCancelled):
        handle.result()


@pytest.mark.parametrize(("commit", "state"), [(True, "cancelled"), (False, "enqueued")])
def test_a_cancel_commits_or_rolls_back_with_its_transaction(commit, state):
    handle = echo.enqueue()
    with transaction.atomic():
        handle.cancel()
        assert (handle.status(), elsewhere(handle.status)) == ("cancelled", "enqueued")
        transaction.set_rollback(not commit)
    assert handle.status() == state


def test_a_cancel_that_commits_after_the_end_changes_nothing():
    handle, worker = echo.enqueue(), Claimant()
    with uncommitted(handle.cancel):
        assert worker.succeed(worker.claim()[0], "done") == "succeeded"
    assert handle.result() == "done"


@pytest.mark.parametrize(("state", "attempt"), [("failed", 2), ("cancelled", 1)])
def test_a_retry_joins_the_back_of_the_line(state, attempt):
    handle, other = handle_in(state, echo), echo.enqueue()
    assert (handle.retry(), handle.status()) == (True, "enqueued")
    worker = Claimant()
    claimed = worker.claim(total=2)
    assert ids(claimed) == ids([other, handle])
    assert claimed[1].attempt == attempt
    worker.succeed(claimed[1], "again")
    assert handle.result() == "again"


@pytest.mark.parametrize("state", ["enqueued", "delayed", "running", "succeeded"])
def test_only_what_failed_or_was_cancelled_can_be_retried(state):
    handle = handle_in(state, echo)
    assert (handle.retry(), handle.status()) == (False, state)


def test_a_retry_rolls_back_with_its_transaction():
    handle = handle_in("failed", echo)
    with transaction.atomic():
        assert handle.retry()
        transaction.set_rollback(True)
    assert handle.status() == "failed"


def test_a_retry_undoes_a_cancel_in_the_same_transaction():
    handle = echo.enqueue()
    with transaction.atomic():
        assert handle.cancel()
        assert handle.retry()
    assert handle.status() == "enqueued"
