"""django-tasks-db.

Its worker runs one task at a time, so each slot is a process. Its random delay at start-up is off.
The polling interval is the default, since a worker sleeps only when the queue is empty.
"""

from django.core.management import call_command
from django.db import transaction
from django.tasks import task
from django_tasks_db.models import DBTaskResult

from tests.benchmarks import bodies
from tests.benchmarks.contestants import TASK
from tests.benchmarks.records import announce_ready


@task
def query(number):
    bodies.query(number)


@task
def noop(number):
    bodies.noop(number)


BODIES = {"query": query, TASK: noop}


def enqueue_each(body, numbers):
    for number in numbers:
        BODIES[body].enqueue(number)


def count():
    return DBTaskResult.objects.count()


def install():
    call_command("migrate", run_syncdb=True, verbosity=0)


@transaction.atomic
def enqueue_many(body, numbers, key=None):
    enqueue_each(body, numbers)


def split(slots):
    return [1] * slots


def serve(index, slots):
    announce_ready()
    call_command("db_worker", "--no-startup-delay", "--no-reload", verbosity=0)
