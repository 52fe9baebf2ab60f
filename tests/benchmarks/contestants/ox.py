"""django-ox.

Its slots are split over 2 processes, the best of 1, 2 and 4. Each is a thread with a connection, so
it takes no more than 16. The polling interval is the default while there is a backlog, since a
shorter one is then no faster.
"""

from collections import defaultdict

from django.core.management import call_command
from django_ox import bulk
from django_ox.models import OxTask

from tests.benchmarks import jobs
from tests.benchmarks.contestants.django_tasks import INTERVAL, ROUTED, enqueue_each, install
from tests.benchmarks.records import announce_ready

__all__ = ["count", "enqueue_each", "enqueue_many", "install", "serve", "split"]


def enqueue_many(body, numbers):
    calls = defaultdict(list)
    for number in numbers:
        calls[jobs.queue(number), jobs.priority(number)].append((jobs.arguments(number), {}))
    return [result for to in calls for result in bulk.enqueue_many(ROUTED[to], calls[to])]


def count():
    return OxTask.objects.count()


def split(slots):
    return [min(slots, 16) // 2] * 2


def serve(index, slots):
    announce_ready()
    call_command("ox_worker", concurrency=slots, interval=INTERVAL, verbosity=0)
