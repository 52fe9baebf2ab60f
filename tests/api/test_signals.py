"""`workflow_enqueued`. The signals that workers send are tested with the workers."""

import pytest
from django.db import transaction

from django_durable_queues import enqueue_many
from django_durable_queues.signals import workflow_enqueued
from tests.app.workflows.basic import aecho, echo

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def heard():
    heard = []

    def raises(**kwargs):
        raise RuntimeError("A receiver failed.")

    def listens(sender, handle, queue, **kwargs):
        heard.append((sender, handle, queue))

    for receiver in (raises, listens):
        workflow_enqueued.connect(receiver)
    yield heard
    for receiver in (raises, listens):
        workflow_enqueued.disconnect(receiver)


def test_the_declared_workflow_is_the_sender_and_a_receiver_may_raise(heard):
    first, second = enqueue_many([echo.using(queue="heavy").prepare(), aecho.prepare()])
    assert heard == [(echo, first, "heavy"), (aecho, second, "default")]
    assert first.status() == "enqueued"


@pytest.mark.parametrize("commit", [True, False])
def test_it_is_sent_only_after_the_commit(heard, commit):
    with transaction.atomic():
        echo.enqueue()
        assert heard == []
        transaction.set_rollback(not commit)
    assert len(heard) == commit


def test_it_is_not_sent_when_a_key_matches(heard):
    handles = [echo.using(idempotency_key="key").enqueue() for _ in range(2)]
    assert heard == [(echo, handles[0], "default")]
