"""What the backends of django.tasks share."""

import inspect

from django.core.management import call_command
from django.db import transaction
from django.tasks import task

from tests.benchmarks import bodies, jobs
from tests.benchmarks.current import run

BODY = getattr(bodies, run.body)
# Without a backlog these workers poll, and faster than this they only keep the database busy.
INTERVAL = 0.01 if run.trickle else 1


@task(queue_name=jobs.QUEUES[0])
def call(*arguments):
    BODY(*arguments)


@task(queue_name=jobs.QUEUES[0])
async def acall(*arguments):
    await BODY(*arguments)


TASK = acall if inspect.iscoroutinefunction(BODY) else call
ROUTED = {
    (queue, priority): TASK.using(queue_name=queue, priority=priority)
    for queue in jobs.QUEUES
    for priority in range(run.priorities)
}


def task_for(number):
    return ROUTED[jobs.queue(number), jobs.priority(number)]


def install():
    call_command("migrate", verbosity=0)


def enqueue_each(body, numbers):
    return [task_for(number).enqueue(*jobs.arguments(number)) for number in numbers]


enqueue_many = transaction.atomic(enqueue_each)
