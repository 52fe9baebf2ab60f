"""django-durable-queues, with its default settings and `runworkers -v 0`."""

import os
import sys

from django.core.management import call_command

import django_durable_queues as queues
from django_durable_queues.models import WorkflowStatus
from tests.benchmarks import bodies
from tests.benchmarks.app.models import Entry
from tests.benchmarks.current import run

SUPERVISOR_PID = "BENCH_SUPERVISOR_PID"
DAY = 86_400

limits = {
    "concurrency": run.concurrency,
    "partition_concurrency": run.partition_concurrency,
    "rate_limit": run.rate and queues.Rate(run.rate, 1),
}
queue = queues.WorkflowQueue("bench", **{name: value for name, value in limits.items() if value})
workflows = {}


def register(function):
    workflows[function.__name__] = queues.workflow(queue=queue)(function)
    return workflows[function.__name__]


@register
def noop(number):
    bodies.noop(number)


@register
async def anoop(number):
    await bodies.anoop(number)


@register
async def anap(number):
    await bodies.anap(number)


@register
def query(number):
    bodies.query(number)


if run.durable:

    @queues.step
    def noop_step(number):
        bodies.noop(number)

    @queues.step
    async def anoop_step(number):
        await bodies.anoop(number)

    @queues.step(atomic=True)
    def insert_step(number):
        started = bodies.begin()
        Entry.objects.create(number=number)
        bodies.end(number, started)

    @register
    def steps(number):
        for index in range(run.steps or run.size):
            noop_step(number * run.steps + index)

    @register
    async def asteps(number):
        for index in range(run.steps):
            await anoop_step(number * run.steps + index)

    @register
    def atomic_steps(number):
        for index in range(run.steps):
            insert_step(number * run.steps + index)

    @register
    def fan_out(children):
        noop_step(children)
        queues.wait_all(noop.enqueue_many([(number,) for number in range(children)]))
        noop_step(children + 1)

    @register
    def receive(number):
        noop_step(run.size + number)
        queues.recv()
        bodies.noop(number)

    @register
    def steps_then_receive(count):
        for number in range(count):
            noop_step(number)
        queues.recv()
        bodies.noop(count)

    @register
    def sleep(number):
        bodies.noop(number)
        queues.sleep(DAY)


def install():
    call_command("migrate", run_syncdb=True, verbosity=0)


def enqueue_many(body, numbers, key=None):
    workflow = workflows[body]
    if key is None:
        return workflow.enqueue_many([(number,) for number in numbers])
    return queues.enqueue_many([workflow.using(partition_key=key(n)).prepare(n) for n in numbers])


def enqueue_each(body, numbers, key=None):
    for number in numbers:
        workflow = workflows[body].using(partition_key=key(number)) if key else workflows[body]
        workflow.enqueue(number)


def count():
    return WorkflowStatus.objects.count()


def send(handle):
    handle.send("wake")


def serve(index, slots):
    os.environ[SUPERVISOR_PID] = str(os.getpid())
    flags = ["-v", "0", "--queue", "bench", "--threads", str(slots), "--coroutines", str(slots)]
    os.execv(sys.executable, [sys.executable, "-m", "django", "runworkers", *flags])
