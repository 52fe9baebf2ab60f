"""Whatever waits polls every millisecond, in place of every second."""

from functools import partial

from dbos import DBOS

from tests.benchmarks import bodies
from tests.benchmarks.contestants.dbos import NAME, client, noop, noop_step, options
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
)

PROMPTLY = {"polling_interval_sec": 0.001}


@DBOS.workflow(name="publish")
def publish(number):
    noop_step(number)
    DBOS.set_event("key", "value")
    for value in STREAM:
        DBOS.write_stream("key", value)
    DBOS.close_stream("key")


@DBOS.workflow(name="parent")
def parent(number):
    DBOS.start_workflow(noop, number).get_result()


@DBOS.workflow(name="inside")
def inside(numbers):
    bodies.noop(numbers.pop())
    clock = Clock()
    clock.time("set_event", numbers, partial(DBOS.set_event, "key"))
    clock.time("write_stream", numbers, partial(DBOS.write_stream, "key"))
    clock.time("sleep 1 ms", numbers, lambda _: DBOS.sleep(0.001))
    clock.time("recv", numbers, lambda _: DBOS.recv())
    return clock.figures


@DBOS.workflow(name="ainside")
async def ainside(numbers):
    bodies.noop(numbers.pop())
    clock = Clock()
    await clock.atime("set_event", numbers, partial(DBOS.set_event_async, "key"))
    await clock.atime("write_stream", numbers, partial(DBOS.write_stream_async, "key"))
    await clock.atime("sleep 1 ms", numbers, lambda _: DBOS.sleep_async(0.001))
    await clock.atime("recv", numbers, lambda _: DBOS.recv_async())
    return clock.figures


def twins(name, arguments=lambda subject: [subject], **keywords):
    methods = getattr(client(), name), getattr(client(), f"{name}_async")
    return [partial(lambda m, each: m(*arguments(each), **keywords), method) for method in methods]


def enqueue(number, body="noop"):
    return client().enqueue(options(body, 0), number)


async def afinish(number):
    handle = await client().enqueue_async(options("noop", number), number)
    return await handle.get_result(**PROMPTLY)


async def aread(id):
    return [value async for value in client().read_stream_async(id, "key")]


def measure(trial, clock):
    trial.start_workers()
    clock("enqueue to result", fresh(), lambda n: enqueue(n).get_result(**PROMPTLY), afinish)
    clock(
        "enqueue to result, with a child",
        fresh(),
        lambda n: enqueue(n, "parent").get_result(**PROMPTLY),
    )
    for body in ["inside", "ainside"]:
        with trial.bodies_held():
            handle = enqueue(fresh(CALLS + 1), body)
            for _ in range(CALLS):
                client().send(handle.workflow_id, "message")
        clock.figures |= handle.get_result(polling_interval_sec=0.1)
    ended = [enqueue(number, "publish") for number in fresh()]
    for handle in ended:
        handle.get_result(polling_interval_sec=0.1)
    trial.stop_workers()

    ids = [handle.workflow_id for handle in ended]
    handles = clock("get_handle", ids, *twins("retrieve_workflow"))
    status, result = (lambda handle: handle.get_status()), (lambda handle: handle.get_result())
    clock("status", handles, status, status, holds=lambda found: found.status == "SUCCESS")
    clock("result", handles, result, result, holds=equals(None))
    clock("get_event", ids, *twins("get_event", lambda id: [id, "key"]), holds=equals("value"))
    clock("stream", ids, lambda id: [*client().read_stream(id, "key")], aread, holds=equals(STREAM))
    clock("fork", ids, *twins("fork_workflow", lambda id: [id, 2]))

    waiting = clock(
        "enqueue", fresh(2 * CALLS), *twins("enqueue", lambda n: [options("noop", n), n])
    )
    ids = [handle.workflow_id for handle in waiting]
    newest = {"limit": 50, "sort_desc": True, "load_output": False}
    clock("list 50", ids, *twins("list_workflows", lambda _: [], **newest), holds=has_length(50))
    clock("send", ids, *twins("send", lambda id: [id, "message"]))
    clock("cancel", ids, *twins("cancel_workflow"))
    clock("retry", ids, *twins("resume_workflow"))
    clock("delete", ids, client().delete_workflow)
    clock("override", range(100, 100 + CALLS), client().retrieve_queue(NAME).set_global_concurrency)

    enqueue_many = partial(trial.contestant.enqueue_many, "noop")
    batches = clock("enqueue 100", fresh_batches(), enqueue_many, holds=has_length(MANY))
    batches = list(map(list, batches))
    clock("cancel 100", batches, client().cancel_workflows)
    clock("retry 100", batches, client().resume_workflows, holds=has_length(MANY))
    clock("delete 100", batches, client().delete_workflows)

    names, daily = (
        [f"daily{n}" for n in range(4 * FEW)],
        {"schedule": "0 0 * * *", "workflow_name": "noop"},
    )
    create, acreate = client().create_schedule, client().create_schedule_async
    clock(
        "set_schedule",
        names,
        lambda name: create(schedule_name=name, **daily),
        lambda name: acreate(schedule_name=name, **daily),
    )
    clock("trigger_schedule", names, client().trigger_schedule)
    clock("delete_schedule", names, *twins("delete_schedule"))
