"""django-ox.

Its slots are split over 2 processes, the best of 1, 2 and 4. The polling interval is the default,
since a shorter one is no faster while there is a backlog.
"""

from django.core.management import call_command
from django.tasks import task
from django_ox import bulk
from django_ox.models import OxTask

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
    return OxTask.objects.count()


def install():
    call_command("migrate", run_syncdb=True, verbosity=0)


def enqueue_many(body, numbers, key=None):
    bulk.enqueue_many(BODIES[body], [((number,), {}) for number in numbers])


def split(slots):
    return [slots // 2] * 2


def serve(index, slots):
    announce_ready()
    call_command("ox_worker", concurrency=slots, verbosity=0)
