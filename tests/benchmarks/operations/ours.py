import json
import subprocess
import sys
from functools import partial
from operator import methodcaller

import django_durable_queues as queues
from django_durable_queues.models import WorkflowStatus
from tests.benchmarks import bodies, jobs
from tests.benchmarks.checks import require
from tests.benchmarks.contestants.ours import noop, noop_step, queue, register, workflows
from tests.benchmarks.operations.clock import (
    CALLS,
    FEW,
    MANY,
    STREAM,
    Clock,
    equals,
    fresh,
    fresh_batches,
    has_length,
    with_payload,
)
from tests.benchmarks.operations.django_tasks import (
    measure_prune,
    measure_task_payloads,
    measure_tasks,
    queues_command,
    run_tasks,
)
from tests.benchmarks.pages import ADMIN, post

ENQUEUES = ["enqueue", "aenqueue"]
# No worker serves these.
old, new = queues.WorkflowQueue("old"), queues.WorkflowQueue("new")
# Each with what gives its arguments.
IN_A_BODY = {
    "set_event": lambda number: ["key", number],
    "write_stream": lambda number: ["key", number],
    "set_progress": lambda number: [number],
    "now": lambda number: [],
    "uuid4": lambda number: [],
    "patched": lambda number: [f"patch{number}"],
    "recv": lambda number: [],
}


@register
def publish(number):
    noop_step(number)
    queues.set_event("key", "value")
    queues.set_progress(1, 2)
    for value in STREAM:
        queues.write_stream("key", value)


@register
def parent(number):
    noop.enqueue(number).result()


@register
def racing(number):
    queues.wait_first([noop.enqueue(number)])


def in_a_body(name, prefix=""):
    function, arguments = getattr(queues, prefix + name), IN_A_BODY[name]
    return lambda number: function(*arguments(number))


@register
def inside(numbers):
    """Its record shows that it was not replayed, which would be quicker."""
    bodies.noop(numbers.pop())
    clock = Clock()
    for name in IN_A_BODY:
        clock.time(name, numbers, in_a_body(name))
    clock.time("sleep 1 ms", numbers, lambda _: queues.sleep(0.001))
    return clock.figures


@register
async def ainside(numbers):
    await bodies.anoop(numbers.pop())
    clock = Clock()
    for name in IN_A_BODY:
        await clock.atime(name, numbers, in_a_body(name, "a"))
    await clock.atime("sleep 1 ms", numbers, lambda _: queues.asleep(0.001))
    return clock.figures


def twins(method, *arguments, **keywords):
    return [methodcaller(name, *arguments, **keywords) for name in (method, f"a{method}")]


def waiting(count, on=queue):
    handles = noop.using(queue=on).enqueue_many([(number,) for number in fresh(count)])
    return [handle.id for handle in handles]


def require_state(ids, state):
    found = set(WorkflowStatus.objects.filter(id__in=ids).values_list("state", flat=True))
    require(found == ({state} if state else set()), f"they are {found}, not {state}")


async def afinish(number):
    return await (await noop.aenqueue(number)).aresult()


async def aread(handle):
    return [value async for value in handle.astream("key")]


def with_a_worker(trial, clock):
    """Return the handles of workflows that have published, and ended."""
    clock("enqueue to result", fresh(2 * CALLS), lambda n: noop.enqueue(n).result(), afinish)
    clock("enqueue to result, with a child", fresh(), lambda n: parent.enqueue(n).result())
    clock("enqueue to result, with wait_first", fresh(), lambda n: racing.enqueue(n).result())
    wait = partial(queues_command, "enqueue", noop.name)
    clock("enqueue to result, command", fresh(FEW), lambda number: wait(number, "--wait"))
    for workflow in [inside, ainside]:
        with trial.bodies_held():
            handle = workflow.enqueue(fresh(CALLS + 1))
            for _ in range(CALLS):
                handle.send("message")
        clock.figures |= handle.result()
    ended = publish.enqueue_many([(number,) for number in fresh()])
    for handle in ended:
        handle.result()
    return ended


def by_api(clock, ended):
    clock("get_handle", [handle.id for handle in ended], queues.get_handle, queues.aget_handle)
    clock("status", ended, *twins("status"), holds=equals("succeeded"))
    clock("result", ended, *twins("result"), holds=equals(None))
    clock("get_event", ended, *twins("get_event", "key"), holds=equals("value"))
    clock("progress", ended, *twins("progress"), holds=lambda progress: progress.total == 2)
    clock("stream", ended, lambda handle: [*handle.stream("key")], aread, holds=equals(STREAM))
    clock("fork", ended, *twins("fork", 2))

    handles = clock("enqueue", fresh(2 * CALLS), noop.enqueue, noop.aenqueue)
    for option in ["idempotency_key", "dedup_key"]:
        keyed = [(noop.using(**{option: number}), number) for number in fresh(2 * CALLS)]
        twin = [lambda each, name=name: getattr(each[0], name)(each[1]) for name in ENQUEUES]
        clock(f"enqueue with {option}", keyed, *twin, holds=lambda handle: handle.created)
    debounced = noop.using(dedup_key="same", debounce=60)
    debounced.enqueue(0)
    twin = debounced.enqueue, debounced.aenqueue
    clock("enqueue with debounce", fresh(2 * CALLS), *twin, holds=lambda handle: not handle.created)
    for name, other in [
        ("run_after", noop.using(run_after=3600)),
        ("remote", queues.remote("elsewhere", "nowhere")),
    ]:
        clock(f"enqueue with {name}", fresh(2 * CALLS), other.enqueue, other.aenqueue, holds=bool)
    calls = [[(number,) for number in batch] for batch in fresh_batches()]
    clock("enqueue 100", calls, noop.enqueue_many, noop.aenqueue_many, holds=has_length(MANY))
    newest = WorkflowStatus.objects.order_by("-id")
    clock("list 50", range(CALLS), lambda _: list(newest[:50]), holds=has_length(50))
    clock("why", handles[:CALLS], *twins("why"), holds=lambda why: why.code != "ended")
    clock("send", handles, *twins("send", "message"))
    clock("cancel", handles, *twins("cancel"), holds=equals(True))
    clock("retry", handles, *twins("retry"), holds=equals(True))
    ids = [handle.id for handle in handles]
    WorkflowStatus.objects.filter(id__in=ids).update(claim=1)
    clock("cancel, once started", handles, *twins("cancel"), holds=equals(True))
    require_state(ids, "cancelled")
    queues_command("retry", *ids)

    clock("stats", [queue] * CALLS, *twins("stats"), holds=lambda stats: stats.enqueued)
    for do, undo, changes in [
        ("pause", "resume", {}),
        ("override", "clear_overrides", {"concurrency": 5}),
    ]:
        # Each call is to a queue of its own, so that each changes something.
        changed = [queues.WorkflowQueue(f"{do}{number}") for number in range(4 * FEW)]
        clock(do, changed, *twins(do, **changes))
        clock(undo, changed, *twins(undo))

    names, daily = [f"daily{n}" for n in range(4 * FEW)], {"workflow": noop, "cron": "0 0 * * *"}
    setters = (partial(each, **daily) for each in (queues.set_schedule, queues.aset_schedule))
    clock("set_schedule", names, *setters)
    clock("trigger_schedule", names, queues.trigger_schedule, queues.atrigger_schedule)
    clock("delete_schedule", names, queues.delete_schedule, queues.adelete_schedule, holds=bool)


def by_command(clock):
    def time(name, subjects, *arguments, holds=None):
        def call(subject):
            return queues_command(*arguments, *subject if isinstance(subject, list) else [subject])

        clock(name, subjects, call, holds=holds)

    def start(_):
        command = [sys.executable, "-m", "django", "queues", "why", ids[0]]
        subprocess.run(command, check=True, capture_output=True)

    ids, nothing = waiting(FEW), [[]] * FEW
    time("enqueue, command", fresh(FEW), "enqueue", noop.name)
    time("why, command", ids, "why", holds=bool)
    time("show, command", ids, "show", holds=bool)
    time("list, command", nothing, "list", holds=bool)
    time("status, command", nothing, "status", holds=bool)
    clock("why, command, with the start of Python", range(2), start)
    changed = [f"pause{number}" for number in range(FEW)]
    time("pause, command", changed, "pause")
    time("resume, command", changed, "resume")
    time("override, command", changed, "limit", "--concurrency=5")
    # Only the command and the admin delete, and act on many at once.
    for subjects, names in [
        ([[id] for id in ids], ["cancel, command", "retry, command", "delete"]),
        ([waiting(MANY) for _ in range(FEW)], ["cancel 100", "retry 100", "delete 100"]),
    ]:
        everything = [id for subject in subjects for id in subject]
        time(names[0], subjects, "cancel")
        time(names[1], subjects, "retry")
        require_state(everything, "enqueued")
        queues_command("cancel", *everything)
        time(names[2], subjects, "delete")
        require_state(everything, None)
    moved = waiting(MANY, on=old)
    time("move 100, command", [["old", "new"], ["new", "old"], ["old", "new"]], "move")
    require(WorkflowStatus.objects.filter(id__in=moved, queue="new").count() == MANY, "not moved")


def by_admin(clock, client, ended):
    def time(name, model, keys, verb=None, **data):
        path = f"{ADMIN}{model}/{{}}/{verb or name}/"
        clock(f"{name}, admin", keys, lambda key: post(client, path.format(key), data))

    ids = [noop.using(run_after=3600).enqueue(number).id for number in fresh(FEW)]
    for verb, state in [("run", "enqueued"), ("cancel", "cancelled"), ("retry", "enqueued")]:
        time(verb, "workflowstatus", ids)
        require_state(ids, state)
    ids = [handle.id for handle in ended[:FEW]]
    time("fork", "workflowstatus", ids, step="2")
    ids = waiting(FEW)
    queues_command("cancel", *ids)
    time("delete", "workflowstatus", ids)
    require_state(ids, None)
    changed = [f"override{number}" for number in range(FEW)]
    time("pause", "queue", changed)
    time("resume", "queue", changed)
    time("override", "queue", changed, limit="concurrency", value="5")
    time("clear_overrides", "queue", changed, verb="restore", limit="concurrency")
    queues.set_schedule("daily", noop, "0 0 * * *")
    time("trigger_schedule", "schedule", ["daily"] * FEW, verb="run")


def measure(trial, clock):
    trial.start_workers()
    ended, results = with_a_worker(trial, clock), run_tasks(trial)
    trial.stop_workers()
    client, _ = measure_tasks(clock, results, WorkflowStatus)
    tasks = WorkflowStatus.objects.filter(id__in=[result.id for result in results])
    tasks.update(finished_at="2000-01-01T00:00Z")
    measure_prune(clock, partial(queues_command, "prune"), tasks.count)
    by_api(clock, ended)
    by_command(clock)
    by_admin(clock, client, ended)


def measure_payloads(trial, clock):
    carry = workflows["carry"]
    twins = map(with_payload, [carry.enqueue, carry.aenqueue])
    ids = [handle.id for handle in clock("enqueue", fresh(2 * CALLS), *twins, holds=bool)]
    typed = [list(map(json.dumps, jobs.arguments(number))) for number in fresh(FEW)]
    clock("enqueue, command", typed, lambda each: queues_command("enqueue", carry.name, *each))
    clock("show, command", ids[:FEW], partial(queues_command, "show"), holds=bool)
    clock("list, command", ["list"] * FEW, queues_command, holds=bool)
    measure_task_payloads(clock, WorkflowStatus)
