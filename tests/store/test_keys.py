"""What one claim takes from a partitioned queue, and under a rate limit."""

from uuid import uuid4

import pytest
from django.db import transaction

from django_durable_queues import Rate, WorkflowQueue, enqueue_many
from django_durable_queues.api import registry
from django_durable_queues.models import Start, Ticket, WorkflowStatus
from django_durable_queues.store import db
from django_durable_queues.store.finish import again
from django_durable_queues.store.retry import retry
from django_durable_queues.store.sql import TICKET, WORKFLOW
from tests.app.workflows.basic import aecho, echo
from tests.support.claimant import Claimant, ids
from tests.support.concurrent import in_background, uncommitted, until_blocked

pytestmark = pytest.mark.django_db

racing = pytest.mark.django_db(transaction=True)


def fill(keys, workflow=echo, **options):
    return enqueue_many(
        workflow.using(queue="q", partition_key=k, **options).prepare() for k in keys
    )


def take(worker, total=1, **asked):
    """Claim until one takes something or says that there is no more."""
    since = None
    while True:
        answer = worker.answer(worker.ask("q", total, since=since, **asked))
        if answer.claimed or not answer.more:
            return answer.claimed
        since = since or answer.now


def keys(claimed):
    return [WorkflowStatus.objects.get(id=each.id).partition_key for each in claimed]


@pytest.mark.parametrize("slots", [1, 50])
def test_keys_take_turns_whatever_their_backlog_and_priority(declare, slots):
    declare(partition_concurrency=slots)
    fill("a" * 100, priority=100)
    fill("bbc")
    worker, order = Claimant(), []
    for _ in range(7):
        (claimed,) = take(worker)
        order += keys([claimed])
        worker.succeed(claimed)
    assert "".join(order) == "abcabaa"


def test_one_claim_serves_every_key_before_it_serves_any_twice(declare):
    declare(partition_concurrency=10)
    fill("a" * 10 + "bbc")
    assert sorted(keys(take(Claimant(), 6))) == list("aaabbc")


def test_later_workflows_of_a_key_pass_a_first_one_that_is_delayed(declare):
    declare(partition_concurrency=1)
    fill("a", run_after=86_400)
    later = fill("aa")
    assert ids(take(Claimant(), 5)) == ids(later[:1])


def test_a_key_that_is_blocked_leaves_no_ticket_for_claims_to_walk_past(declare):
    declare(partition_concurrency=1)
    fill([*range(30)] * 2)
    worker = Claimant()
    for claimed in take(worker, 30):
        worker.store(again(claimed.id, claimed.claim, 2, delay=3600))
    assert (take(worker, 30), Ticket.objects.count()) == ([], 0)


def test_a_claim_goes_past_the_keys_that_its_worker_cannot_run(declare):
    declare(partition_concurrency=1)
    unknown = fill(range(450), aecho)
    known = fill(["last"])
    assert ids(take(old := Claimant(without=[aecho]))) == ids(known)
    assert take(old) == []
    assert set(ids(take(Claimant(), 500))) == set(ids(unknown))


@pytest.mark.parametrize("analyzed", [False, True], ids=["no statistics", "statistics"])
@pytest.mark.parametrize(
    ("limit", "threads"),
    [
        ({"partition_concurrency": 1}, 5),
        ({"partition_rate_limit": Rate(1, 3600)}, 5),
        ({"partition_concurrency": 50}, 0),
    ],
    ids=["in order", "throttled", "no thread"],
)
def test_a_claim_does_not_read_the_backlog_of_a_key_that_must_wait(
    declare, limit, threads, analyzed
):
    def rows_read():
        sql = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
            WHERE relname LIKE 'dq\\_%' OR relname LIKE 'durable\\_queues%'"""
        return db.execute(sql)[0][0]

    declare(**limit)
    worker = Claimant()
    echo.using(queue="q", partition_key="big").enqueue_many([()] * 3000)
    take(worker)
    fill(["big"])
    small = fill(["small"], aecho)
    if analyzed:
        db.execute(f"ANALYZE {WORKFLOW}, {TICKET}")
    db.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off")
    before = rows_read()
    assert ids(take(worker, 5, threads=threads)) == ids(small)
    assert 0 < rows_read() - before < 1000


def test_a_full_pool_does_not_hide_work_for_the_other(declare):
    declare(partition_concurrency=2)
    threaded, awaited = fill("aa"), fill("a", aecho)
    worker = Claimant()
    answer = worker.answer(worker.ask("q", 5, threads=1))
    assert (ids(answer.claimed), answer.more) == (ids(threaded[:1]), True)
    assert ids(take(worker, 4, threads=0)) == ids(awaited)


@racing
def test_locked_heads_hold_up_only_their_own_keys(declare):
    declare(partition_concurrency=1)
    heads = fill("abc")
    fill("abc")
    worker = Claimant()
    locked = WorkflowStatus.objects.filter(id__in=ids(heads[:2])).select_for_update()
    with uncommitted(lambda: list(locked)):
        assert ids(take(worker)) == ids(heads[2:])
        assert take(worker) == []
    assert set(ids(take(worker, 5))) == set(ids(heads[:2]))


@racing
def test_an_enqueue_that_commits_late_keeps_its_ticket(declare):
    declare(partition_concurrency=2)
    worker = Claimant()
    with uncommitted(lambda: fill("a")) as late:
        early = fill("a")
        assert ids(take(worker, 5)) == ids(early)
    assert ids(take(worker, 5)) == ids(late)


@racing
def test_a_finish_that_commits_during_a_claim_still_unblocks_its_key(declare):
    declare(partition_concurrency=1)
    first, second = Claimant(), Claimant()
    fill("a")
    (claimed,) = take(first)
    behind = fill("a")
    with uncommitted(lambda: first.succeed(claimed)):
        assert take(second) == []
    assert ids(take(second)) == ids(behind)


@racing
@pytest.mark.parametrize(("commit", "left"), [(True, 1), (False, 3)])
@pytest.mark.parametrize(
    "limit",
    [
        {"partition_concurrency": 3},
        {"partition_rate_limit": Rate(3, 3600)},
        {"rate_limit": Rate(3, 3600)},
        {"host_concurrency": 3},
    ],
    ids=lambda limit: next(iter(limit)),
)
def test_a_limit_counts_a_claim_that_has_yet_to_commit(declare, limit, commit, left):
    fill(["a" if declare(**limit).limits.partitioned else None] * 10)
    first, second = Claimant(), Claimant()
    with uncommitted(lambda: first.claim("q", 2), commit):
        waiting = in_background(lambda: second.claim("q", 10))
        until_blocked()
    assert len(waiting.result(30)) == left


def test_a_retry_counts_as_a_start_and_the_answer_says_when_to_look_again(declare):
    declare(rate_limit=Rate(2, 3600))
    fill([None])
    worker = Claimant()
    for attempt in (2, 3):
        (claimed,) = take(worker)
        worker.store(again(claimed.id, claimed.claim, attempt))
    answer = worker.answer(worker.ask("q"))
    assert (answer.claimed, answer.again_in) == ([], pytest.approx(3600, abs=100))
    assert Start.objects.count() == 2


def test_an_integer_or_uuid_key_equals_its_text(declare):
    declare(partition_concurrency=1)
    fill([7, "7", uuid := uuid4(), str(uuid)])
    assert sorted(keys(take(Claimant(), 5))) == sorted(["7", str(uuid)])


def test_a_rolled_back_enqueue_leaves_no_ticket(declare):
    declare(partition_concurrency=1)
    with transaction.atomic():
        fill("ab")
        transaction.set_rollback(True)
    assert not Ticket.objects.exists()


def test_workflows_that_are_retried_together_keep_their_order(declare):
    declare(partition_concurrency=1)
    handles = fill("a" * 20)
    for handle in handles:
        handle.cancel()
    assert retry(ids(handles)[::-1]) == 20
    line = WorkflowStatus.objects.order_by("rank")
    assert [str(row.id) for row in line] == ids(handles)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"concurrency": 1}, {"partition_concurrency": 1}),
        ({"partition_concurrency": 1}, {"concurrency": 1}),
        ({"partition_concurrency": 1}, {}),
        ({"partition_concurrency": 2}, {"partition_concurrency": 1}),
        ({"partition_rate_limit": Rate(1, 3600)}, {"partition_concurrency": 1}),
    ],
)
def test_a_deploy_that_changes_the_limits_on_keys_strands_nothing(declare, before, after):
    handles = fill("aabb" if declare(**before).limits.partitioned else [None] * 4)
    old = Claimant()
    take(old, 5)
    registry._declared.remove("q")
    WorkflowQueue("q", **after)
    new = Claimant()
    old.leave()
    order = []
    while claimed := take(new, 5):
        order += ids(claimed)
        for each in claimed:
            new.succeed(each)
    assert sorted(order) == sorted(ids(handles))
    assert order.index(handles[0].id) < order.index(handles[1].id)
