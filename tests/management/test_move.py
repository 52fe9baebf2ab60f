"""`queues move`, which carries a queue's work over to another."""

import pytest

from django_durable_queues import set_schedule
from django_durable_queues.api import registry
from django_durable_queues.models import Queue, Schedule, Ticket, WorkflowStatus
from django_durable_queues.store import bulk, move
from django_durable_queues.store.finish import again
from tests.admin.rows import LOAD, add, add_worker
from tests.app.workflows.basic import echo, halting, serial, work
from tests.support import journal
from tests.support.claimant import Claimant, handle_in, ids
from tests.support.concurrent import uncommitted


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(bulk, "BATCH", 2)


def forget(queue):
    """As if the code had called this queue "former" until the last deploy."""
    for model in (WorkflowStatus, Ticket):
        model.objects.filter(queue=queue).update(queue="former")


def test_a_line_keeps_its_order_while_workers_serve_both_queues(queues, fleet):
    fleet.start(processes=2, poll=0.1)
    old = work.using(queue="halting")
    handles = [old.enqueue(0, gate="go"), *old.enqueue_many((n,) for n in range(1, 9))]
    journal.started()
    assert queues("move", "halting", "serial") == "Moved 9 workflows from halting to serial.\n"
    handles.append(work.using(queue="serial").enqueue(9))
    journal.open_gate("go")
    for handle in handles:
        handle.result(30)
    assert (journal.labels("start"), journal.peak()) == (list(range(10)), 1)
    assert {*WorkflowStatus.objects.values_list("queue", flat=True)} == {"serial"}


def test_nothing_starts_while_a_line_is_split_and_pauses_are_put_back(queues):
    worker = Claimant()
    echo.using(queue="halting").enqueue_many([()] * 3)
    action = move.move("halting", "serial", registry.queues, 0)
    assert [next(action).changed, next(action).changed] == [0, 2]
    assert worker.claim("halting") == worker.claim("serial") == []
    halting.pause()
    action.close()
    assert (halting.stats().paused, serial.stats().paused) == (True, False)


def test_each_key_keeps_its_turn_and_is_served(queues):
    worker = Claimant()
    a, b = (echo.using(queue="accounts", partition_key=key).enqueue_many([()] * 2) for key in "ab")
    (first,) = worker.claim("accounts")
    worker.store(again(first.id, first.claim, 2, delay=3600))
    forget("accounts")
    assert queues.json("move", "former", "accounts")["moved"] == 4
    assert first.id == a[0].id
    assert ids(worker.claim("accounts", 4)) == [b[0].id]
    assert not Ticket.objects.filter(queue="former").exists()


@pytest.mark.parametrize(("new", "starts"), [("accounts", 1), ("serial", 1), ("three", 3)])
def test_a_halted_line_goes_on_under_the_new_queues_rules(queues, new, starts):
    old = echo.using(queue="halting")
    done, failed = handle_in("succeeded", old), handle_in("failed", old)
    behind = old.enqueue_many([()] * 4)
    assert queues.json("move", "halting", new)["moved"] == 5
    assert ids(Claimant().claim(new, 9)) == ids(behind[:starts])
    assert [WorkflowStatus.objects.get(id=h.id).queue for h in (done, failed)] == ["halting", new]


def test_two_started_workflows_cannot_share_a_line(queues):
    ones = [handle_in("running", echo.using(queue=queue)) for queue in ("halting", "serial")]
    _, message = queues.refused("move", "halting", "serial", "--timeout", "0.1s")
    assert all(handle.id in message for handle in ones)
    assert WorkflowStatus.objects.filter(queue="halting").exists()
    assert not Queue.objects.exclude(paused_until=None).exists()


def test_a_locked_workflow_is_named_and_not_overtaken(queues):
    keyed = echo.using(queue="three", dedup_key="k")
    handle, _ = keyed.enqueue(), echo.using(queue="three").enqueue()
    with uncommitted(keyed.enqueue):
        assert handle.id in queues.refused("move", "three", "heavy", "--timeout", "0s")[1]
    assert queues.json("move", "three", "heavy")["moved"] == 2


def test_hooks_and_schedules_follow_a_rename(queues):
    echo.using(queue="three").enqueue()
    forget("three")
    text = '"queue": "former"'
    hooked = WorkflowStatus.objects.filter(id=echo.enqueue().id)
    hooked.update(hooks={"failed": {"queue": "former", "arguments": text}})
    set_schedule("nightly", echo, "0 3 * * *")
    Schedule.objects.update(options={"name": echo.name, "queue": "former"})
    queues("move", "former", "three")
    assert hooked.get().hooks == {"failed": {"queue": "three", "arguments": text}}
    assert Schedule.objects.get().options["queue"] == "three"


@pytest.mark.parametrize("new", ["three", "serial"])
def test_a_renamed_queue_is_forgotten_once_no_worker_has_it(queues, admin_client, new):
    Queue.objects.create(name="former")
    [row] = add(queue="former")
    add(1, "succeeded", queue="former")
    assert "queues move former NEW" in queues("why", row.id)
    assert "If it was renamed" in queues("status")

    worker = add_worker("former", draining=True)
    queues("move", "former", new)
    assert "former" in admin_client.get(LOAD).text
    worker.delete()
    queues("move", "former", new)
    assert "former" not in admin_client.get(LOAD).text + queues("status")
    # Its ended workflows still link to it.
    assert "1 succeeded" in admin_client.get(f"{LOAD}former/change/").text


def test_a_queue_that_is_still_declared_keeps_its_pause(queues):
    halting.pause()
    queues("move", "halting", "three")
    assert halting.stats().paused
