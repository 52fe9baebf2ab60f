"""django-durable-queues, with its default settings and `runworkers -v 0`."""

import os
import sys

from django.core.management import call_command

import django_durable_queues as queues
from django_durable_queues.models import WorkflowStatus
from tests.benchmarks import bodies, jobs
from tests.benchmarks.app.models import Entry
from tests.benchmarks.current import run

SUPERVISOR_PID = "BENCH_SUPERVISOR_PID"
DAY = 86_400

limits = {
    "concurrency": run.concurrency,
    "partition_concurrency": run.partition_concurrency,
    "rate_limit": run.rate and queues.Rate(run.rate, 1),
}
limits = {name: value for name, value in limits.items() if value}
queue, *_ = [queues.WorkflowQueue(name, **limits) for name in jobs.QUEUES]
workflows = {}


def register(function, **options):
    workflows[function.__name__] = queues.workflow(queue=queue, **options)(function)
    return workflows[function.__name__]


noop, *_ = map(register, [bodies.noop, bodies.anoop, bodies.anap, bodies.query, bodies.carry])
register(bodies.flaky, retries=1, backoff=0)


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
    call_command("migrate", verbosity=0)


def is_plain(key):
    return key is None and run.queues == run.priorities == 1


def routed(body, number, key):
    if is_plain(key):
        return workflows[body]
    return workflows[body].using(
        queue=jobs.queue(number), priority=jobs.priority(number), partition_key=key and key(number)
    )


def enqueue_many(body, numbers, key=None):
    if is_plain(key):
        return workflows[body].enqueue_many(list(map(jobs.arguments, numbers)))
    return queues.enqueue_many([routed(body, n, key).prepare(*jobs.arguments(n)) for n in numbers])


def enqueue_each(body, numbers, key=None):
    for number in numbers:
        routed(body, number, key).enqueue(*jobs.arguments(number))


def count(state="enqueued"):
    return WorkflowStatus.objects.filter(queue__in=jobs.QUEUES, state=state).count()


def all_succeeded():
    return not any(map(count, ["enqueued", "running", "delayed", "failed"]))


def send(handle):
    handle.send("wake")


def split(slots):
    """As django-ox and Celery have, the fastest peers in these rows."""
    return [slots // 2] * 2 if run.task in ("orm", "orm-persistent") else [slots]


def serve(index, slots):
    os.environ[SUPERVISOR_PID] = str(os.getpid())
    flags = ["-v", "0", "--threads", str(slots), "--coroutines", str(slots)]
    flags += [f"--queue={name}" for name in jobs.QUEUES]
    os.execv(sys.executable, [sys.executable, "-m", "django", "runworkers", *flags])
