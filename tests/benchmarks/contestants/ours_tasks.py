"""django-durable-queues behind django.tasks, with one worker process."""

import os
import sys

from django.db import transaction
from django.tasks import task

from tests.benchmarks import bodies
from tests.benchmarks.contestants.ours import SUPERVISOR_PID, count, install  # noqa: F401


@task
def noop(number):
    bodies.noop(number)


def enqueue_each(body, numbers):
    for number in numbers:
        noop.enqueue(number)


@transaction.atomic
def enqueue_many(body, numbers, key=None):
    enqueue_each(body, numbers)


def serve(index, slots):
    os.environ[SUPERVISOR_PID] = str(os.getpid())
    flags = ["-v", "0", "--queue", "default", "--threads", str(slots)]
    os.execv(sys.executable, [sys.executable, "-m", "django", "runworkers", *flags])
