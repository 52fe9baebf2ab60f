"""DBOS, with its default pool of 20 connections (faster than 5 or 55) and no pre-ping.

Its queue polls as `polling_interval` says, and under a concurrency limit each body also calls
`wake_queue`. Children are started directly, which is faster than enqueueing them. Atomic steps run
at READ COMMITTED, as ours do, in place of its default SERIALIZABLE.
"""

import threading
from functools import cache

import psycopg
import sqlalchemy
from dbos import DBOS, DBOSClient, SQLAlchemyDatasource

from tests.benchmarks import bodies
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

NAME = "bench"
INSERT = sqlalchemy.text("INSERT INTO app_entry VALUES (:number)")
ENGINE = {"pool_size": 20, "pool_pre_ping": False}


@DBOS.workflow(name="noop")
def noop(number):
    bodies.noop(number)


@DBOS.workflow(name="anoop")
async def anoop(number):
    await bodies.anoop(number)


@DBOS.workflow(name="anap")
async def anap(number):
    await bodies.anap(number)
    DBOS.wake_queue(NAME)


noop_step = DBOS.step()(bodies.noop)
anoop_step = DBOS.step()(bodies.anoop)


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
    """The fastest of 1 to 100 ms for each kind of work: polls compete with the bodies."""
    if run.partition_concurrency:
        return 0.001
    if run.concurrency or run.steps:
        return 0.01
    return 0.1


def install():
    DBOS.migrate(run.url)
    with psycopg.connect(run.url) as connection:
        connection.execute("CREATE TABLE app_entry (number integer PRIMARY KEY)")
    client().register_queue(
        NAME,
        worker_concurrency=min(run.slots, run.concurrency or run.slots),
        global_concurrency=run.concurrency,
        partition_concurrency=run.partition_concurrency,
        polling_interval_sec=polling_interval(),
    )


def enqueue_many(body, numbers, key=None):
    """Never timed. The public API inserts one row at a time, too slowly to fill 100,000 keys."""

    def prepare(number):
        options = {"workflow_name": body, "queue_name": NAME}
        if key:
            options["queue_partition_key"] = str(key(number))
        return client()._build_enqueue_status(options, number)

    ids, rows = zip(*map(prepare, numbers), strict=True)
    client()._sys_db.init_workflows(list(rows))
    return ids


def send(handle):
    client().send(handle, "wake")


def serve(index, slots):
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
