"""Two transactions on their way at once. The test's own thread turns the dequeue loop."""

import math
from collections import Counter
from contextlib import closing
from uuid import uuid4

import pytest
from django.db import connection, connections

from django_durable_queues import signals
from django_durable_queues.models import Failure, Worker, WorkflowStatus
from django_durable_queues.worker.dequeue import Dequeuer
from django_durable_queues.worker.options import Options
from django_durable_queues.worker.process_info import ProcessInfo
from django_durable_queues.worker.slots import LARGE_BATCH as BATCH
from tests.app.workflows.basic import echo
from tests.support.concurrent import elsewhere, uncommitted
from tests.support.journal import until

BACKLOG = 4 * BATCH


@pytest.fixture
def queue(declare):
    return declare()


@pytest.fixture
def overlapping(transactional_db):
    """Make a loop whose second claim is unanswered, and whose next cycle sends a third.

    The outcomes of the first batch are on their way with the second claim.
    """
    own = connections["default"]

    def make(queue, prepare=lambda: None, **options):
        echo.using(queue=queue).enqueue_many([(n,) for n in range(BACKLOG)])
        prepare()
        options = Options([queue.name], threads=2 * BATCH, coroutines=0, burst=True, **options)
        loop = Dequeuer(str(uuid4()), options, ProcessInfo(deadline=math.inf))
        loop.link.connect()
        loop.connected()
        # A first claim would fill the whole pool.
        loop.slots.free["threads"] -= BATCH
        loop.cycle()
        loop.slots.free["threads"] += BATCH
        until(lambda: len(loop.inbox.items) == BATCH)
        # A survey would wait for the reply.
        loop.survey_at = math.inf
        with uncommitted(Worker.objects.select_for_update().get):
            loop.cycle()
        (exchange,) = loop.outbox.sent
        assert (len(exchange.stopped), exchange.asks[0].total) == (BATCH, BATCH)
        return loop

    yield make
    with closing(connections["default"]):
        connections["default"] = own


@pytest.fixture
def told():
    """How often observers have heard of each workflow's end."""
    counts = Counter()

    def count(handle, **kwargs):
        counts[handle.id] += 1

    signals.workflow_finished.connect(count)
    yield counts
    signals.workflow_finished.disconnect(count)


def states():
    return Counter(WorkflowStatus.objects.values_list("state", flat=True))


def test_two_claims_together_keep_worker_concurrency(overlapping, declare):
    loop = overlapping(declare(worker_concurrency=BATCH + 5))
    loop.cycle()
    loop.receive_all()
    assert len(loop.running) == states()["running"] == BATCH + 5


def test_two_claims_together_keep_max_workflows(overlapping, queue):
    overlapping(queue, max_workflows=2 * BATCH + 5).run()
    assert states() == {"succeeded": 2 * BATCH + 5, "enqueued": 2 * BATCH - 5}


def test_a_survey_waits_for_the_reply(overlapping, queue):
    loop = overlapping(queue)
    loop.survey_at = 0
    loop.run()
    assert states() == {"succeeded": BACKLOG}


def test_resumed_workflows_wait_for_the_other_reply_to_read_their_histories(overlapping, queue):
    overlapping(queue, lambda: WorkflowStatus.objects.update(claim=1)).run()
    assert states() == {"succeeded": BACKLOG}


def test_a_refused_outcome_fails_alone_though_a_claim_has_overtaken_it(overlapping, queue, told):
    alter = f"ALTER TABLE {WorkflowStatus._meta.db_table}"
    connection.cursor().execute(f"{alter} ADD CONSTRAINT no_five CHECK (result <> '[1,5]')")
    try:
        overlapping(queue).run()
    finally:
        elsewhere(lambda: connection.cursor().execute(f"{alter} DROP CONSTRAINT no_five"))
    assert states() == {"succeeded": BACKLOG - 1, "failed": 1}
    assert "no_five" in Failure.objects.get().message
    assert list(told.values()) == [1] * BACKLOG


@pytest.mark.parametrize("committed", [False, True])
def test_two_lost_replies_lose_and_repeat_nothing(overlapping, queue, told, committed):
    loop = overlapping(queue)
    loop.receive_all()
    until(lambda: len(loop.inbox.items) == BATCH)
    loop.collect()
    (ask,) = loop.slots.plan(0)
    pid = loop.link.raw.info.backend_pid

    def send_two():
        loop.outbox.send([ask])
        loop.outbox.send([ask])

    if committed:
        send_two()
        until(lambda: elsewhere(states)["running"] == 2 * BATCH)
        loop.link.raw.pgconn.finish()
    else:
        with uncommitted(Worker.objects.select_for_update().get):
            send_two()
            end = "SELECT pg_terminate_backend(%s, 30000)"
            elsewhere(lambda: connection.cursor().execute(end, [pid]))
    loop.survey_at = 0
    loop.run()
    rows = WorkflowStatus.objects.values_list("state", "attempt", "claim")
    reclaimed = 2 * BATCH * committed
    assert Counter(rows) == Counter(
        {("succeeded", 1, 1): BACKLOG - reclaimed, ("succeeded", 1, 2): reclaimed}
    )
    assert list(told.values()) == [1] * BACKLOG
