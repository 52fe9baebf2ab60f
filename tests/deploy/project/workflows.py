import time

from django.db import connections

import django_durable_queues as queues
from django_durable_queues import Rate, WorkflowQueue, conf, step, workflow
from tests.deploy.project.models import Entry
from tests.support import journal

three = WorkflowQueue("three", concurrency=3)
serial = WorkflowQueue("serial", concurrency=1)
keyed = WorkflowQueue("keyed", partition_concurrency=1)
rated = WorkflowQueue("rated", rate_limit=Rate(4, 0.3))


def entries():
    return Entry.objects.using(conf.get().database)


@workflow
def echo(value=None):
    return value


@workflow
def work(label, seconds=0.005, gate=None):
    with journal.span(label):
        time.sleep(seconds)
        journal.pass_gate(gate)


@workflow
def query(seconds=0):
    with connections[conf.get().database].cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid(), pg_sleep(%s)", [seconds])
        return cursor.fetchone()[0]


@workflow(retries=1, backoff=0.01)
def fail():
    raise ValueError("Failed on purpose.")


@workflow
def tick(scheduled):
    journal.write("tick", scheduled.isoformat())
    return scheduled


@step
def note(label):
    journal.write("step", label)
    return entries().filter(text=label).count()


@step(atomic=True)
def record(text):
    return entries().create(text=text).text


@workflow
def order(label):
    note(label)
    record(label)
    queues.set_event("recorded", label)
    queues.set_progress(1, 2)
    queues.write_stream("log", "first")
    message = queues.recv("go")
    queues.write_stream("log", message)
    children = echo.enqueue_many([(1,), (2,)])
    queues.wait_all(children)
    return sum(child.result() for child in children)


@workflow
async def nap(seconds):
    began = await queues.anow()
    await entries().acreate(text="nap")
    await queues.asleep(seconds)
    return began, await queues.anow()


@workflow
async def gated(value):
    await journal.apass_gate("views")
    return value


@workflow
async def count(to):
    for number in range(to):
        await queues.awrite_stream("numbers", number)
        await journal.apass_gate(f"read-{number}")
