"""Ordinary Python means in a body what it means anywhere."""

import json
import subprocess
from dataclasses import make_dataclass
from fractions import Fraction
from types import SimpleNamespace
from urllib.error import HTTPError, URLError

import pytest
from django.core.exceptions import ValidationError

import django_durable_queues as dq
from django_durable_queues.durable import errors
from django_durable_queues.durable.fingerprint import fingerprint
from django_durable_queues.models import Worker, WorkflowStatus
from django_durable_queues.store.prune import prune
from django_durable_queues.testing import run_until_idle
from tests.app.models import Note
from tests.app.workflows import durable, natural
from tests.app.workflows.basic import echo
from tests.support import journal
from tests.support.handles import failure, waiting


def test_the_loser_of_a_race_does_nothing_in_a_replay(fleet):
    fleet.start()
    for handle in natural.outrun.enqueue_many([("recv",), ("step",)]):
        waiting(handle).send("message")
        assert handle.result(30) == ["winner", "message"]
    assert journal.labels("began") == ["outrun"]


def test_asyncio_timeouts_outlast_a_wait_and_replay_as_they_first_came(fleet):
    fleet.start()
    late = natural.bounded.enqueue_many([("recv", 0.2), ("recv", 2), ("step", 0.2)])
    late.append(natural.bounded_together.enqueue())
    prompt, impatient = natural.bounded.enqueue("recv", 100), natural.impatient.enqueue()
    waiting(prompt).send("in time")
    for handle, first in [*((each, "timed out") for each in late), (prompt, "in time")]:
        assert handle.get_event("first", 30) == first
        waiting(handle).send("message")
        assert handle.result(30) == [first, "message"]
    assert journal.labels("began") == ["step"]
    assert failure(impatient).error_type == "TimeoutError"
    impatient.retry()
    impatient.send("after the retry")
    assert impatient.result(30) == "after the retry"


def test_a_timeout_that_expires_before_its_wait_is_recorded_replays_as_expired(fleet):
    fleet.start()
    handle = natural.bounded_on_a_busy_machine.enqueue()
    assert handle.get_event("first", 30) == "timed out"
    waiting(handle).send("message")
    assert handle.result(10) == ["timed out", "message"]


def test_a_recv_that_is_cancelled_as_it_takes_a_message_leaves_it_for_the_next(fleet):
    handle = natural.cancelled_while_taking.enqueue()
    for message in ["same", "same", "other"]:
        handle.send(message)
    fleet.start()
    seen = ["same", "timed out", "same", "other"]
    assert handle.get_event("seen", 30) == seen
    waiting(handle).send("last")
    assert handle.result(30) == [*seen, "last"]


def test_run_until_idle_records_a_timeout_that_expires_during_a_look(db):
    handle = natural.cancelled_while_taking.enqueue()
    for message in "abc":
        handle.send(message)
    run_until_idle()
    handle.send("d")
    run_until_idle()
    assert handle.result() == ["a", "timed out", "b", "c", "d"]


def test_messages_keep_their_order_after_a_recv_has_lost_a_race(fleet):
    handles = natural.outrun_while_taking.enqueue_many([(False,), (True,)])
    for handle in handles:
        handle.send("first")
        handle.send("second")
    fleet.start("--coroutines", "1")
    assert [handle.result(30) for handle in handles] == [["first", "second"]] * 2


@pytest.mark.parametrize("what", ["enqueue", "gather", "send", "set_event", "uuid4"])
def test_a_timeout_that_cannot_stop_a_write_expires_in_the_replay_too(fleet, what):
    fleet.start()
    handle = natural.cancelled_while_writing.enqueue(what)
    assert handle.get_event("seen", 30) == ["timed out", "next"]
    waiting(handle).send("last")
    assert handle.result(30) == ["timed out", "next", "last"]


@pytest.mark.parametrize("how", ["gather", "TaskGroup"])
def test_a_retry_starts_afresh_every_call_that_a_timeout_cancelled(fleet, how):
    fleet.start()
    for what in ["enqueue", "step"]:
        assert natural.gives_up_on_several.enqueue(how, what).result(30) == 2


@pytest.mark.parametrize(
    ("workflow", "result"),
    [
        (natural.cancelled_beside_a_later_step, "timed out"),
        (natural.cancelled_while_patching, True),
    ],
)
def test_what_followed_a_cancelled_call_replays_as_it_went(fleet, workflow, result):
    fleet.start()
    handle = workflow.enqueue()
    assert handle.get_event("seen", 30) is True
    waiting(handle).send("last")
    assert handle.result(30) == result


def test_a_timeout_stops_a_loop_of_writes_at_the_same_place_in_the_replay(fleet):
    fleet.start()
    handle = natural.streams_until_timed_out.enqueue()
    count = handle.get_event("count", 30)
    waiting(handle).send("last")
    assert handle.result(30) == [count, "last"]


@pytest.mark.parametrize("what", ["sleep", "step"])
def test_a_call_that_times_out_while_its_outcome_is_stored_replays_as_it_went(fleet, what):
    fleet.start()
    handle = natural.cancelled_as_it_ends.enqueue(what)
    assert handle.get_event("seen", 30) == "timed out"
    waiting(handle).send("last")
    assert handle.result(30) == ["timed out", "last"]


def test_timeouts_in_a_loop_all_expire_and_one_that_did_not_never_does(fleet):
    fleet.start()
    retried = natural.compensates.enqueue()
    for handle in natural.reminds.enqueue_many([("wait",), ("wait_for",)]):
        handle.result(30)
    assert retried.result(30) == "second try"
    assert len(journal.labels("effect")) == 7


def test_a_task_that_asks_to_start_eagerly_is_followed_from_its_start(db):
    handle = natural.starts_eagerly.enqueue()
    run_until_idle()
    assert handle.result() is True


def test_a_parent_that_gathers_many_children_is_not_woken_for_each(fleet):
    fleet.start()
    handle = natural.gathers_children.enqueue(60)
    assert handle.result(60) == list(range(60))
    assert WorkflowStatus.objects.get(id=handle.id).claim < 30


def test_a_wait_does_not_cut_off_the_enqueues_beside_it(fleet):
    fleet.start()
    assert natural.enqueues_beside_a_wait.enqueue().get_event("first", 30) == "enqueued"


def test_a_replay_keeps_its_order_across_threads_and_the_error_of_a_retry_on(fleet):
    fleet.start()
    for handle in (natural.as_they_complete.enqueue(), natural.survives_its_retry_on.enqueue()):
        waiting(handle).send(None)
        handle.result(30)
    assert journal.labels("order") == [journal.labels("effect")] * 2
    assert journal.labels("began") == ["picky"]


def test_what_is_around_a_step_encloses_its_run_and_not_its_replay(fleet):
    fleet.start()
    handle = waiting(natural.traced.enqueue())
    handle.send(None)
    handle.result(30)
    assert [entry.event for entry in journal.read()] == ["start", "effect", "end"] * 2
    assert journal.labels("start") == ["effect", "aeffect"]


def test_methods_nested_steps_and_commit_callbacks(fleet):
    methods, nested, commits = (
        each.enqueue() for each in (natural.methods, natural.nested, natural.commits)
    )
    log = fleet.burst().log
    assert methods.result(0) == [["a", 1], ["a", 2], 3]
    nested.result(0)
    first, second = journal.labels("keys")
    assert (first, len({*first})) == (second, 5)
    assert (commits.result(0), Note.objects.count()) == ("kept", 1)
    assert "ZeroDivisionError" in log


def test_retry_raised_over_a_steps_failure_calls_the_step_again(fleet):
    fleet.start()
    assert natural.backs_off.enqueue().result(10) == "served"


def test_a_step_added_before_a_patch_does_not_change_its_answer(fleet):
    handle = natural.patched_after_a_new_step.enqueue()
    fleet.burst(RELEASE="old")
    handle.send(None)
    fleet.burst()
    assert handle.result(0) == "old"


def test_a_fork_has_the_events_and_children_of_its_past_and_its_own_messages(fleet, settings):
    other = echo.enqueue("other")
    fleet.start()
    other.result(30)
    original = waiting(natural.gathers.enqueue(other.id))
    settings.DURABLE_QUEUES = {"RETENTION": 0}
    assert prune() == 0
    original.send("first")
    original.result(30)
    copy = waiting(original.fork("@recv"))
    assert (copy.get_event("state", 0), prune()) == ("begun", 0)
    copy.send("second")
    assert copy.result(30) == ["child", "other", "second"]
    assert WorkflowStatus.objects.filter(relation="child").count() == 1


def replayed(error):
    again = errors.load(errors.dump(error))
    again.add_note("as a replay does")
    return again


def test_a_models_validation_error_keeps_its_fields():
    with pytest.raises(ValidationError) as caught:
        Worker(pid="x").clean_fields()
    again = replayed(caught.value)
    assert again.message_dict == caught.value.message_dict
    assert again.error_dict["pid"][0].code == "invalid"


@pytest.mark.parametrize(
    ("error", "attribute"),
    [
        (HTTPError("https://example.com", 429, "Slow down", {}, None), "code"),
        (URLError(ConnectionRefusedError(111, "Refused")), "errno"),
        (subprocess.CalledProcessError(3, ["ls"], b"out"), "output"),
        (json.JSONDecodeError("Bad", "{", 1), "pos"),
        (UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"), "object"),
    ],
)
def test_library_errors_come_back(error, attribute):
    again = replayed(error)
    assert (type(again), str(again)) == (type(error), str(error))
    assert getattr(again, attribute) == getattr(error, attribute)


def test_an_error_class_made_at_run_time_is_caught_by_its_base():
    again = replayed(type("NoSuchKey", (durable.Declined,), {})(code=404))
    assert isinstance(again, durable.Declined)
    assert isinstance(again, dq.StepFailed)
    assert (again.error_type, again.code) == ("NoSuchKey", 404)


@pytest.mark.parametrize(
    "make", [lambda n: SimpleNamespace(n=n), make_dataclass("Line", ["n"]), Fraction, range]
)
def test_data_objects_tell_calls_apart(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))
