"""django-tasks-db.

Its worker runs one task at a time, so each slot is a process with a connection, and it takes no
more than 16. Waiting for single tasks it has 2, since the others' polls would only be in the way.
Its random delay at start-up is off. It has no retries and no bulk enqueue but a transaction.
"""

from django.core.management import call_command
from django_tasks_db.models import DBTaskResult

from tests.benchmarks.contestants.django_tasks import INTERVAL, enqueue_each, enqueue_many, install
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

__all__ = ["count", "enqueue_each", "enqueue_many", "install", "serve", "split"]


def count():
    return DBTaskResult.objects.count()


def split(slots):
    return [1] * min(slots, 2 if run.trickle else 16)


def serve(index, slots):
    announce_ready()
    flags = ["--no-startup-delay", "--no-reload", "--queue-name=*", f"--interval={INTERVAL}"]
    call_command("db_worker", *flags, verbosity=0)
