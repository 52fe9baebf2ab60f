"""DBOS, with its default pool of 20 connections (faster than 5 or 55) and no pre-ping.

Its queue polls as `polling_interval` says, and under a concurrency limit each body also calls
`wake_queue`. Children are started directly, which is faster than enqueueing them. Atomic steps run
at READ COMMITTED, as ours do, in place of its default SERIALIZABLE. Only its steps are retried, in
memory, so a body that fails is one step. Its queues cannot share slots, so each has an equal part.
It has no public bulk enqueue, and is given its internal one.
"""

import threading
from functools import cache

import sqlalchemy
from dbos import DBOS, DBOSClient, SQLAlchemyDatasource

from tests.benchmarks import bodies, jobs
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

NAME = "bench"
INSERT = sqlalchemy.text("INSERT INTO app_entry VALUES (:number)")
ENGINE = {"pool_size": 20, "pool_pre_ping": False}


noop, *_ = (
    DBOS.workflow(name=body.__name__)(body)
    for body in [bodies.noop, bodies.anoop, bodies.query, bodies.carry]
)
flaky_step = DBOS.step(retries_allowed=True, interval_seconds=0)(bodies.flaky)


@DBOS.workflow(name="flaky")
def flaky(number):
    flaky_step(number)


@DBOS.workflow(name="anap")
async def anap(number):
    await bodies.anap(number)
    DBOS.wake_queue(NAME)


@DBOS.step()
def noop_step(number):
    bodies.noop(number)


@DBOS.step()
async def anoop_step(number):
    await bodies.anoop(number)


@DBOS.workflow(name="steps")
def steps(number):
    for index in range(run.steps or run.size):
        noop_step(number * run.steps + index)


@DBOS.workflow(name="asteps")
async def asteps(number):
    for index in range(run.steps):
        await anoop_step(number * run.steps + index)


@cache
def datasource():
    return SQLAlchemyDatasource.create(run.url, engine_kwargs=dict(ENGINE))


def insert(number):
    started = bodies.begin()
    datasource().sql_session().execute(INSERT, {"number": number})
    bodies.end(number, started)


@DBOS.workflow(name="atomic_steps")
def atomic_steps(number):
    options = {"isolation_level": "READ COMMITTED"}
    for index in range(run.steps):
        datasource().run_tx_step(options, insert, number * run.steps + index)


@DBOS.workflow(name="fan_out")
def fan_out(children):
    noop_step(children)
    for handle in [DBOS.start_workflow(noop, number) for number in range(children)]:
        handle.get_result()
    noop_step(children + 1)


@DBOS.workflow(name="receive")
def receive(number):
    noop_step(run.size + number)
    DBOS.recv()
    bodies.noop(number)


@cache
def client():
    return DBOSClient(system_database_url=run.url, application_name=NAME)


def polling_interval():
    """Polls compete with the bodies, so the shortest interval is not always the fastest."""
    if run.partition_concurrency or run.concurrency == 1:
        return 0.001
    if run.concurrency or run.steps or run.trickle or run.slots < 100:
        return 0.01
    # Each queue has a thread that polls.
    return 0.1 if run.queues == 1 else 0.5


def install():
    DBOS.migrate(run.url)


def options(body, number, key=None):
    chosen = {"workflow_name": body, "queue_name": jobs.queue(number)}
    if run.priorities > 1:
        chosen["priority"] = 1 + jobs.rank(number)
    if run.concurrency == 1:
        # It has no other order among those that were enqueued in one millisecond.
        chosen["priority"] = 1 + number
    if key:
        chosen["queue_partition_key"] = str(key(number))
    return chosen


def enqueue_many(body, numbers, key=None):
    prepare = client()._build_enqueue_status
    prepared = (prepare(options(body, n, key), *jobs.arguments(n)) for n in numbers)
    ids, rows = zip(*prepared, strict=True)
    client()._sys_db.init_workflows(list(rows))
    return ids


def enqueue_each(body, numbers):
    for number in numbers:
        client().enqueue(options(body, number), *jobs.arguments(number))


def count():
    return len(client().list_workflows(load_input=False, load_output=False))


def send(handle):
    client().send(handle, "wake")


def serve(index, slots):
    for queue in jobs.QUEUES:
        client().register_queue(
            queue,
            worker_concurrency=min(max(1, slots // run.queues), run.concurrency or slots),
            global_concurrency=run.concurrency,
            partition_concurrency=run.partition_concurrency,
            polling_interval_sec=polling_interval(),
        )
    DBOS(
        config={
            "name": NAME,
            "system_database_url": run.url,
            "executor_id": str(index),
            "log_level": "ERROR",
            "db_engine_kwargs": dict(ENGINE),
        }
    )
    if run.body == "atomic_steps":
        datasource()
    DBOS.launch()
    announce_ready()
    threading.Event().wait()
