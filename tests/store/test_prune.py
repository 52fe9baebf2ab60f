"""What is deleted after `RETENTION`."""

from datetime import timedelta

import pytest
from django.db.models.functions import Now

from django_durable_queues.models import Failure, WorkflowStatus
from django_durable_queues.store import prune
from tests.app.workflows.basic import echo
from tests.support.claimant import handle_in
from tests.support.concurrent import uncommitted

pytestmark = pytest.mark.django_db(transaction=True)


def age(days):
    then = Now() - timedelta(days=days)
    WorkflowStatus.objects.update(created_at=then)
    WorkflowStatus.objects.exclude(finished_at=None).update(finished_at=then)


def test_only_old_succeeded_and_cancelled_workflows_are_pruned():
    kept = ["failed", "running", "delayed", "enqueued"]
    for state in ["succeeded", "cancelled", *kept]:
        handle_in(state, echo)
    age(29)
    assert prune.prune() == 0
    age(31)
    assert prune.prune() == 2
    assert sorted(WorkflowStatus.objects.values_list("state", flat=True)) == sorted(kept)


def test_a_cancelled_parent_keeps_its_children_until_it_is_pruned_itself():
    child = handle_in("succeeded", echo)
    age(31)
    parent = handle_in("cancelled", echo)
    WorkflowStatus.objects.filter(id=child.id).update(parent_id=parent.id, relation="child")
    assert prune.prune() == 0
    age(31)
    assert [prune.prune(), prune.prune()] == [1, 1]


def test_retention_counts_from_the_end():
    handle = echo.enqueue()
    age(31)
    handle.cancel()
    assert prune.prune() == 0


def test_a_retention_of_none_keeps_everything(settings):
    settings.DURABLE_QUEUES = {"RETENTION": None}
    handle_in("succeeded", echo)
    age(10_000)
    assert prune.prune() == 0


def test_a_workflows_failures_and_key_go_with_it():
    keyed = echo.using(idempotency_key="key")
    other, handle = handle_in("failed", echo), handle_in("failed", keyed)
    handle.retry()
    handle.cancel()
    age(31)
    assert prune.prune() == 1
    assert str(Failure.objects.get().workflow_id) == other.id
    assert keyed.enqueue().created


def test_one_call_deletes_one_batch(monkeypatch):
    monkeypatch.setattr(prune, "BATCH", 2)
    for _ in range(3):
        handle_in("cancelled", echo)
    age(31)
    assert [prune.prune() for _ in range(3)] == [2, 1, 0]


def test_a_workflow_that_is_being_retried_is_not_pruned():
    handle = handle_in("cancelled", echo)
    age(31)
    with uncommitted(handle.retry):
        assert prune.prune() == 0
    assert (prune.prune(), handle.status()) == (0, "enqueued")
