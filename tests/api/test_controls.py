"""Pausing and overriding, and the input that flow control refuses."""

from datetime import UTC, datetime, timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from django.utils import timezone

from django_durable_queues import Rate, Retry, WorkflowQueue, workflow
from django_durable_queues.api import registry
from django_durable_queues.checks import check_queues
from django_durable_queues.models import Queue, WorkflowStatus
from tests.app.workflows.basic import echo, serial, three
from tests.app.workflows.flow import keyed
from tests.support.claimant import Claimant
from tests.support.concurrent import elsewhere

pytestmark = pytest.mark.django_db

SOON, LATER = datetime(2100, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


def test_a_pause_never_shortens_another():
    for until, expected in [(SOON, SOON), (60, SOON), (LATER, LATER), (timedelta(0), LATER)]:
        three.pause(until)
        assert Queue.objects.get(name="three").paused_until == expected
    three.pause()
    three.pause(until=-1)
    assert three.stats().paused
    three.resume()
    assert not three.stats().paused


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("commit", [True, False])
def test_a_change_in_a_transaction_applies_on_commit_and_holds_up_no_claim(commit):
    worker = Claimant()
    echo.using(queue=three).enqueue()
    with transaction.atomic():
        three.pause()
        three.override(concurrency=9)
        assert elsewhere(lambda: worker.claim("three"))
        transaction.set_rollback(not commit)
    stats = three.stats()
    assert (stats.paused, stats.limits.concurrency) == (commit, 9 if commit else 3)


def test_overrides_add_up_lift_limits_and_clear():
    three.override(concurrency=None)
    async_to_sync(three.aoverride)(rate_limit=[Rate(5, 1), Rate(50, timedelta(minutes=1))])
    assert str(three.stats().limits) == "rate_limit=5/1s+50/60s"
    async_to_sync(three.aclear_overrides)()
    assert three.stats().limits == three.limits


def test_an_override_yields_to_a_deploy_that_makes_the_queue_ordered(declare):
    declare(concurrency=2).override(concurrency=5)
    registry._declared.remove("q")
    WorkflowQueue("q", concurrency=1)
    Claimant()
    assert Queue.objects.get(name="q").limits.concurrency == 1


@pytest.mark.parametrize(
    ("queue", "limits", "message"),
    [
        (three, {"concurrency": 0}, "concurrency must be at least 1, not 0"),
        (three, {"concurrency": "5"}, "concurrency must be a whole number"),
        (three, {"concurency": 5}, "Did you mean 'concurrency'"),
        (three, {"ordered": True}, "'ordered' is not a limit"),
        (three, {"rate_limit": 10}, r"rate_limit must be a Rate\(limit, per\)"),
        (three, {"partition_concurrency": 1}, "partition_concurrency needs keys"),
        (serial, {"concurrency": 2}, "must stay 1, because the queue is ordered"),
        (serial, {"concurrency": None}, "must stay 1"),
        (keyed, {"partition_concurrency": 2}, "partition_concurrency must stay 1"),
    ],
)
def test_a_bad_override_is_refused_whole(queue, limits, message):
    with pytest.raises((TypeError, ValueError), match=message):
        queue.override(worker_concurrency=1, **limits)
    assert queue.stats().limits == queue.limits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"queue": keyed}, "'keyed' has limits per key, so using.. needs a partition_key"),
        ({"partition_key": "a"}, "partition_key would have no effect on queue 'default'"),
        ({"queue": keyed, "partition_key": "k" * 256}, "partition_key must have 1 to 255"),
        ({"queue": keyed, "partition_key": ""}, "partition_key must have 1 to 255"),
        ({"queue": keyed, "partition_key": 1.5}, "partition_key must be a string"),
        ({"dedup_key": "a\0"}, "dedup_key cannot hold NUL"),
        ({"dedup_key": "k" * 256}, "dedup_key must have 1 to 255"),
        ({"dedup_key": "a", "idempotency_key": "a"}, "idempotency_key or dedup_key, not both"),
        ({"debounce": 5}, "debounce needs a dedup_key"),
        ({"dedup_key": "a", "debounce": 0}, "debounce must be at least"),
        ({"dedup_key": "a", "debounce": 5, "run_after": 5}, "debounce or run_after, not both"),
        ({"dedup_key": "a", "debounce": 5, "expires": 5}, "expires must be later"),
        ({"run_after": LATER, "expires": SOON}, "expires must be later"),
        ({"run_after": SOON, "expires": 60}, "expires must be later"),
        ({"expires": datetime(2100, 1, 1)}, "expires is the naive datetime"),  # noqa: DTZ001
        ({"expires": "1h"}, "expires must be seconds"),
        ({"timeout": 0}, "timeout must be at least"),
        ({"timeout": float("nan")}, "timeout must be at most"),
        ({"labels": ["l" * 256]}, "A label must have 1 to 255"),
        ({"labels": range(33)}, "at most 32 labels"),
        ({"labels": b"bytes"}, "A label must be a string"),
        ({"labels": {"paid": None}}, "The label 'paid' must be a string"),
        ({"partition": "a"}, "Did you mean 'partition_key'"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        echo.using(**options).enqueue()
    assert not WorkflowStatus.objects.exists()


def test_the_longest_keys_fit_their_indexes(declare):
    # Four bytes each, in no pattern that would compress.
    key = "".join(chr(0x10000 + n**3 % 0xF0000) for n in range(255))
    queue = declare(partition_concurrency=1, partition_rate_limit=Rate(1, 1))
    echo.using(queue=queue, partition_key=key, dedup_key=key, labels=key).enqueue()
    assert Claimant().claim("q")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rate(0, 1), "limit must be at least 1"),
        (lambda: Rate(-5, 1), "limit must be at least 1"),
        (lambda: Rate(0.5, 1), "limit must be a whole number"),
        (lambda: Rate(1, 0), "per must be at least"),
        (lambda: Rate(1, timedelta(seconds=-1)), "per must be at least"),
        (lambda: Rate(1, "minute"), "per must be seconds or a timedelta"),
        (lambda: WorkflowQueue("q", rate_limit="10/s"), "'q': rate_limit must be a Rate"),
        (lambda: WorkflowQueue("q", partition_rate_limit=(10, 1)), "partition_rate_limit must be"),
        (lambda: WorkflowQueue("q", partition_concurrency=0), "partition_concurrency must be at"),
        (lambda: WorkflowQueue("q", host_concurrency=-1), "host_concurrency must be at least"),
        (lambda: workflow(timeout=-1)(echo.function), "timeout must be at least"),
        (lambda: Retry(after="soon"), "Retry's after must be seconds"),
        (lambda: three.pause(until=timezone.now().replace(tzinfo=None)), "until is the naive"),
    ],
)
def test_bad_declarations_are_refused_by_name(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"concurrency": 2, "partition_concurrency": 3}, "partition_concurrency=3 can never"),
        ({"concurrency": 2, "host_concurrency": 3}, "host_concurrency=3 can never"),
        ({"host_concurrency": 2, "worker_concurrency": 3}, "worker_concurrency=3 can never"),
        ({"partition_concurrency": 2, "ordered": True}, "ordered=True needs"),
    ],
)
def test_limits_that_contradict_each_other_fail_the_system_check(declare, limits, message):
    declare(**limits)
    (error,) = check_queues()
    assert message in error.msg
