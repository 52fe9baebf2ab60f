from datetime import timedelta
from unittest.mock import patch
from uuid import UUID

import pytest
from asgiref.current_thread_executor import CurrentThreadExecutor
from django.db import connection, transaction
from django.test import TestCase, TransactionTestCase
from django.utils import timezone

import django_durable_queues as dq
from django_durable_queues import signals
from django_durable_queues.models import Worker
from django_durable_queues.testing import (
    aadvance,
    advance,
    aenqueued,
    arun_until_idle,
    enqueued,
    run_until_idle,
)
from tests.app.models import Note
from tests.app.workflows import inline
from tests.app.workflows.inline import marks
from tests.support.declarations import temporary_declarations

DAY = timedelta(days=1)


@pytest.fixture(autouse=True)
def _declarations():
    with temporary_declarations():
        yield


class Behaviour:
    def test_steps_commit_or_roll_back_on_their_own(self):
        Note.objects.create(text="the test's")
        handle = inline.notes.enqueue()
        assert run_until_idle() == 1
        assert sorted(handle.result()) == ["good", "the test's"]

    def test_a_body_commits_as_it_would_in_a_worker(self):
        inline.commits.enqueue()
        run_until_idle()
        assert inline.done == ["survived", "inside", "committed"]
        assert Note.objects.count() == 1
        assert timezone.get_current_timezone_name() == "UTC"

    def test_a_transaction_that_is_left_open_is_rolled_back(self):
        inline.leaves_open.enqueue()
        with pytest.raises(Exception, match="left a transaction open"):
            run_until_idle()
        assert not Note.objects.exists()

    async def test_an_async_body_with_branches_in_an_async_test(self):
        for replay in (False, True):
            inline.done.clear()
            await Note.objects.acreate(text="the test's")
            handle = await inline.branches.aenqueue()
            assert len(await aenqueued(inline.branches)) == 1
            await arun_until_idle(replay=replay)
            assert await handle.astatus() == "waiting"
            await handle.asend("hello")
            await aadvance(600)
            await arun_until_idle(replay=replay)
            assert await handle.aresult() == [True, "hello", ["child"], "rested", "at once"]
            assert [x for x in inline.done if x != "body"] == ["at once", "child", "rested"]

    def test_a_def_body_calls_an_async_step(self):
        handle = inline.bridges.enqueue()
        run_until_idle()
        assert handle.result() == Note.objects.get().text == "bridged"

    def test_the_clock_starts_at_the_real_time(self):
        marks.using(run_after=timezone.now() + DAY).enqueue()
        assert run_until_idle() == 0
        assert abs(advance(10 * DAY) - 10 * DAY - timezone.now()) < DAY / 24
        assert run_until_idle() == 1

    test_the_clock_went_back_after_the_last_test = test_the_clock_starts_at_the_real_time


class TestInTestCase(Behaviour, TestCase):
    def test_no_timeout_is_left_on_the_tests_transaction(self):
        inline.notes.enqueue()
        run_until_idle()
        with connection.cursor() as cursor:
            cursor.execute("SHOW idle_in_transaction_session_timeout")
            assert cursor.fetchone() == ("0",)


class TestInTransactionTestCase(Behaviour, TransactionTestCase):
    pass


@pytest.mark.parametrize("seconds", [0.9, 3 * 86400])
def test_only_advance_ends_a_sleep_and_now_follows_it(db, seconds):
    advance(DAY)
    handle = inline.naps.enqueue(seconds)
    run_until_idle()
    assert handle.status() == "waiting"
    advance(seconds)
    run_until_idle()
    assert seconds <= handle.result().total_seconds() < seconds + 60


def test_a_steps_backoff_follows_advance(db, done):
    handle = inline.backs_off.enqueue()
    run_until_idle()
    assert done == ["try"]
    advance(0.5)
    run_until_idle()
    assert (handle.status(), done) == ("succeeded", ["try", "try"])


def test_only_a_final_failure_is_raised_and_its_hook_can_then_run(db, done):
    handle = inline.fails.enqueue()
    run_until_idle()
    assert handle.status() == "delayed"
    advance(60)
    with pytest.raises(KeyError, match="boom") as raised:
        run_until_idle()
    assert handle.id in raised.value.__notes__[0]
    run_until_idle()
    assert (handle.status(), done) == ("failed", ["body", handle.id])


def test_errors_can_be_left_for_the_handle(db):
    handle = inline.hangs.enqueue()
    run_until_idle(raise_errors=False)
    with pytest.raises(dq.WorkflowFailed, match="Timed out"):
        handle.result()


def test_an_interrupt_stops_an_async_body_that_hangs(db):
    def interrupted_once(executor, future):
        patcher.stop()
        assert inline.hanging.wait(60)
        raise KeyboardInterrupt

    patcher = patch.object(CurrentThreadExecutor, "run_until_future", interrupted_once)
    inline.hangs_until_stopped.enqueue()
    patcher.start()
    with pytest.raises(KeyboardInterrupt):
        run_until_idle()
    assert Note.objects.get().text == "stopped"


def test_a_workflow_that_always_runs_again_at_once_is_named(db):
    inline.spins.enqueue()
    with (
        patch("django_durable_queues.testing.worker.MAX_REPEATS", 3),
        pytest.raises(RuntimeError, match="spins has run again at once 3 times"),
    ):
        run_until_idle()


def test_debounce_and_expiry_follow_advance(db, done):
    for label in "ab":
        marks.using(dedup_key="k", debounce=600).enqueue(label)
        advance(400)
        assert run_until_idle() == 0
    late = marks.using(expires=100).enqueue("late")
    advance(200)
    run_until_idle()
    assert (done, late.status()) == (["body", "b"], "cancelled")


def test_rate_windows_and_pauses_follow_advance(db):
    whole = dq.WorkflowQueue("inline_rate", rate_limit=dq.Rate(2, per=3600))
    keyed = dq.WorkflowQueue("inline_keys", partition_rate_limit=dq.Rate(1, per=3600))
    marks.using(queue=whole).enqueue_many([()] * 5)
    dq.enqueue_many(marks.using(queue=keyed, partition_key=key).prepare() for key in "aab")
    assert [run_until_idle(whole), run_until_idle([keyed.name]), run_until_idle()] == [2, 2, 0]
    advance(3600)
    assert run_until_idle() == 3
    whole.pause(until=7200)
    advance(3600)
    assert run_until_idle() == 0
    advance(3600)
    assert run_until_idle() == 1


def test_schedules_follow_advance(any_db):
    dq.set_schedule("inline", marks, "0 3 * * *", timezone="UTC", catch_up="none")
    tick = (timezone.now() + DAY).replace(hour=3, minute=0, second=0, microsecond=0) + DAY
    assert advance(tick) >= tick
    assert [call.args for call in enqueued(marks)] == [(tick,)]


def test_replay_interrupts_after_every_step_and_repeats_none(db, done):
    handle = marks.enqueue("a", "b")
    run_until_idle(replay=True)
    assert (handle.result(), done) == (["a", "b"], ["body", "a", "body", "b", "body"])


@pytest.mark.parametrize("how", ["arguments", "path", "key"])
def test_replay_finds_what_is_not_deterministic(db, how):
    inline.wanders.enqueue(how)
    run_until_idle()
    inline.wanders.enqueue(how)
    with pytest.raises(dq.ReplayDiverged, match=r"inline\.(mark|note)"):
        run_until_idle(replay=True)


def test_enqueued_lists_what_has_yet_to_run_as_it_was_stored(db):
    first = marks.using(priority=5).enqueue((1, 2))
    marks.using(run_after=60).enqueue("later")
    marks.enqueue("cancelled").cancel()
    inline.naps.enqueue(seconds=5)
    assert [call.args for call in enqueued(marks)] == [((1, 2),), ("later",)]
    assert enqueued(marks.name)[0].handle == first
    assert enqueued()[-1].kwargs == {"seconds": 5}
    run_until_idle()
    assert [call.args for call in enqueued()] == [("later",)]


def test_signals_are_sent_on_the_tests_connection(db):
    def finished(state, **kwargs):
        Note.objects.create(text=state)

    signals.workflow_finished.connect(finished)
    marks.enqueue()
    with transaction.atomic():
        run_until_idle()
    signals.workflow_finished.disconnect(finished)
    assert Note.objects.get().text == "succeeded"


def test_a_result_that_nothing_has_run_says_what_to_call(db):
    with pytest.raises(transaction.TransactionManagementError, match="run_until_idle"):
        marks.enqueue().result()


def test_a_handle_that_is_made_from_any_spelling_of_an_id_gets_the_result(db):
    handle = marks.enqueue("a")
    run_until_idle()
    for id in (UUID(handle.id), handle.id.upper(), UUID(handle.id).hex):
        assert (dq.Handle(id), dq.Handle(id).result()) == (handle, ["a"])
    with pytest.raises(dq.WorkflowNotFound, match="not a workflow id"):
        dq.Handle("nonsense")


def test_its_worker_outlives_an_advance_but_not_for_ever(db):
    later = advance(timedelta(days=3))
    assert marks.enqueue().why().code == "ready"
    run_until_idle()
    assert later < Worker.objects.get().lease_expires_at < later + timedelta(days=1)


def test_bad_arguments_are_named(db):
    with pytest.raises(TypeError, match="must be a WorkflowQueue or its name"):
        run_until_idle(marks)
    with pytest.raises(dq.UnknownQueue, match="default"):
        run_until_idle(["defualt"])
    with pytest.raises(ValueError, match="at least 0"):
        advance(-1)
    with pytest.raises(TypeError, match="takes a workflow"):
        enqueued(inline.mark)
