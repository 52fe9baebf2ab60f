"""Steps run once, whatever interrupts their workflow."""

import os
import random
import signal
from collections import Counter

import pytest
from django.db import connection

from django_durable_queues import step
from django_durable_queues.models import Failure, Step, Worker, WorkflowStatus
from tests.app.models import Note
from tests.app.workflows import durable
from tests.support import journal
from tests.support.claimant import Claimant
from tests.support.handles import failure, waiting
from tests.support.journal import until


def test_a_kill_at_every_boundary_changes_nothing(fleet):
    supervisor = fleet.start()
    handle = durable.everything.enqueue("everywhere")
    handle.get_event("ready", 60)
    waiting(handle)
    fleet.kill(until(lambda: supervisor.workers)[0])  # Inside a wait too.
    handle.send(7, "topic")
    assert handle.result(90) == ["a", "note", None, None, None, 7, "child", None, "b"]
    assert len(journal.read("crash")) == 13
    # Only the execution that was killed inside a step is repeated.
    assert journal.labels("effect") == ["a", "a", "b", "b"]
    assert Note.objects.count() == 1
    assert WorkflowStatus.objects.filter(parent=handle.id).count() == 1
    assert list(handle.stream("log")) == ["line"]
    assert len({tuple(label) for label in journal.labels("uuid")}) == 1


def program(rng, depth=3):
    if depth and rng.random() < 0.3 * depth:
        kind = rng.choice(["sequence", "gather", "group"])
        return [kind, [program(rng, depth - 1) for _ in range(rng.randint(1, 5))]]
    return [rng.choice(["step", "step", "step", "sync step", "child", "sleep"]), []]


def test_random_workflows_give_the_same_result_when_interrupted(fleet):
    fleet.start("--coroutines", 30)
    programs = [program(random.Random(seed)) for seed in range(12)]
    pairs = [
        [durable.interpret.enqueue(f"{seed} {stop}", each, stop) for stop in (False, True)]
        for seed, each in enumerate(programs)
    ]
    for plain, interrupted in pairs:
        assert interrupted.result(100) == plain.result(100)
    effects = Counter(map(tuple, journal.labels("effect")))
    assert len(effects) > 100
    assert set(effects.values()) == {1}
    assert WorkflowStatus.objects.filter(claim__gt=3).count() > 5


def test_concurrent_steps_replay_in_the_order_that_they_finished(fleet):
    fleet.start()
    handle = waiting(durable.in_finishing_order.enqueue())
    handle.send(None)
    handle.result(30)
    first, replay = journal.labels("order")
    assert first == replay == journal.labels("effect")


def test_a_wait_does_not_cut_off_the_step_beside_it(fleet):
    fleet.start()
    handle = waiting(durable.step_beside_a_wait.enqueue())
    assert journal.labels("effect") == ["slow"]
    handle.send(2, "b")
    handle.send(1, "a")
    assert handle.result(30) == [1, "slow", 2]
    assert journal.labels("effect") == ["slow"]


def test_errors_replay_as_they_first_came(fleet):
    fleet.start()
    handle = waiting(durable.catches.enqueue())
    handle.send(None)
    handle.result(30)
    first, replay = journal.labels("seen")
    assert first == replay
    assert journal.labels("effect") == list(durable.ERRORS)
    bases, text, _ = first.pop("local")
    assert {"StepFailed", "LookupError"} <= set(bases)
    assert text == "Local: local"
    for kind, (bases, text, code) in first.items():
        error = durable.ERRORS[kind]()
        assert [bases[0], text, code] == [
            type(error).__name__,
            str(error),
            getattr(error, "code", None),
        ]


def test_a_retry_resumes_at_the_step_that_failed(fleet):
    fleet.start()
    handle = waiting(durable.resumes.enqueue("fixed"))  # Its second backoff is a long one.
    assert "in unreliable" in failure(handle).traceback
    assert len(journal.read("try")) == 3
    journal.open_gate("fixed")
    handle.retry()
    assert handle.result(30) == ["done", "after"]
    assert journal.labels("effect") == ["before", "keywords", "after"]
    assert len(set(journal.labels("try"))) == 1


@pytest.mark.parametrize("from_step", [3, "unreliable", durable.unreliable.name, " 3 "])
def test_a_fork_keeps_the_steps_before_its_start(fleet, from_step):
    journal.open_gate("open")
    fleet.start()
    original = durable.resumes.enqueue("open")
    original.result(30)
    assert original.fork(from_step).result(30) == ["done", "after"]
    assert journal.labels("effect") == ["before", "keywords", "after", "after"]
    assert len(set(journal.labels("try"))) == 2
    for bad, message in [(9, "has 4 steps"), ("unrelyable", "no step 'unrelyable'")]:
        with pytest.raises(ValueError, match=message):
            original.fork(bad)


def test_step_timeouts(fleet):
    fleet.start("--shutdown-timeout", 1, poll=0.1)
    cases = [("def", 0.2), ("atomic", 0.2), ("async", 100), ("def", 100)]
    for handle in durable.times_out.enqueue_many(cases):
        assert "took more than its timeout of 0.1 s" in handle.result(30)
    assert not Note.objects.exists()
    assert not WorkflowStatus.objects.filter(crashes__gt=0)


def test_an_atomic_step_that_raises_rolls_back(fleet):
    handle = durable.writes.enqueue("bad")
    fleet.burst()
    assert failure(handle).message == "bad note"
    assert not Note.objects.exists()


def test_a_stale_workers_atomic_step_rolls_back(fleet):
    frozen = fleet.start(lease=3)
    handle = durable.writes.enqueue("once", "go")
    stale = until(lambda: journal.read("note"))[0].pid
    for pid in (frozen.pid, stale):
        os.kill(pid, signal.SIGSTOP)
    (fresh,) = fleet.start(lease=3).workers
    until(lambda: len(journal.read("note")) == 2)
    os.kill(fresh, signal.SIGSTOP)
    journal.open_gate("go")
    os.kill(stale, signal.SIGCONT)
    until(lambda: "Discarded the outcome" in frozen.log)
    assert not Note.objects.exists()
    os.kill(fresh, signal.SIGCONT)
    assert handle.result(30) == "once"
    assert Note.objects.count() == 1


def test_an_outage_inside_an_atomic_step_is_not_its_failure(fleet, cluster):
    fleet.start()
    handle = durable.writes.enqueue("once", "go")
    until(lambda: journal.read("note"))
    cluster.restart("immediate")
    connection.close()
    journal.open_gate("go")
    assert handle.result(30) == "once"
    assert (Note.objects.count(), Step.objects.count()) == (1, 1)


def test_rolling_restarts_repeat_no_step_and_are_no_crashes(fleet):
    handle = durable.many_steps.enqueue(200, 0.02)
    for _ in range(3):
        done = len(journal.read("effect"))
        supervisor = fleet.start("--shutdown-timeout", 2)
        until(lambda done=done: len(journal.read("effect")) > done)
        supervisor.terminate()
        supervisor.wait(30)
    fleet.start()
    assert handle.result(60) == 200
    assert journal.labels("effect") == list(range(200))
    assert WorkflowStatus.objects.get().claim >= 3
    # The count of crashes would not tell, since each new checkpoint resets it.
    assert not Failure.objects.exists()


def test_deploys(fleet):
    changes = ["reorder", "arguments", "move", "patch", "no wait"]
    handles = dict(zip(changes, durable.deployed.enqueue_many(zip(changes)), strict=True))
    fleet.burst(RELEASE="old")
    before = journal.labels("effect")
    fresh = durable.deployed.enqueue("patch")
    for handle in [*handles.values(), fresh]:
        handle.send(None)
    fleet.burst()
    assert handles["reorder"].result(0) == ["added", [2], "one"]
    assert (handles["patch"].result(0), fresh.result(0)) == (["old"], ["new"])
    for change, named in [
        ("arguments", "durable.effect"),
        ("move", "moved.old"),
        ("no wait", "recv"),
    ]:
        error = failure(handles[change])
        assert (error.error_type, named in error.message) == ("ReplayDiverged", True)
    handles["move"].retry()
    fleet.burst(ALIASES="moved.old")
    assert handles["move"].result(0) == ["moved"]
    assert journal.labels("effect") == [*before, "new"]


def test_an_old_worker_leaves_to_a_new_one_what_new_code_has_begun(fleet):
    handles = durable.deployed.enqueue_many(zip(["arguments", "move", "patch with known steps"]))
    fleet.burst()
    effects = journal.labels("effect")
    old = fleet.start(RELEASE="old")
    Worker.objects.filter(id=Claimant().id).update(version="new")
    for handle in handles:
        handle.send(None)
    until(lambda: all(f"{handle.id} again in 1 s" in old.log for handle in handles))
    fleet.start()
    old.terminate()
    assert [handle.result(30) for handle in handles] == [["new"], ["moved"], [[2]]]
    assert journal.labels("effect") == effects


def test_misuse_is_refused_with_its_reason(fleet):
    expected = {
        "step in atomic": "atomic=True",
        "wait in atomic": "sleep() cannot run inside transaction.atomic()",
        "wait in step": "sleep() cannot wait inside a step",
        "own loop": "Make the workflow an async def",
        "not awaited": "durable.aeffect is async, and was called but never awaited",
        "own line": "behind it in an ordered queue",
        "unstorable": "durable.misuses has the type object",
        "limit": "limit of 100,000 checkpoints",
    }
    handles = durable.misuse.using(queue="serial").enqueue_many(zip(expected))
    fleet.burst()
    for handle, text in zip(handles, expected.values(), strict=True):
        assert text in failure(handle).message
    assert journal.labels("effect") == ["awaited"]


def test_an_async_step_cannot_be_atomic():
    with pytest.raises(TypeError, match="no async transactions"):
        step(atomic=True, name="never")(durable.aeffect.function)


def test_a_step_cannot_be_enqueued():
    with pytest.raises(TypeError, match="Enqueue a @workflow that calls it"):
        durable.effect.enqueue("label")


def test_outside_a_workflow_a_step_is_a_plain_call(fleet):
    assert durable.effect("plain") == "plain"
    with pytest.raises(ValueError, match="bad note"):
        durable.write_note("bad")
    assert (Step.objects.count(), Note.objects.count()) == (0, 0)
