"""One adapter for each library: a module that configures itself from `current.run`.

`install()` creates its tables.
`enqueue_many(body, numbers)` enqueues a body, by name, once for each number, in its fastest way.
`enqueue_each(body, numbers)` commits each enqueue on its own.
`count()` is how many jobs are stored.
`serve(index, slots)` is a worker process. It calls `announce_ready()` once its code is loaded.

Only where its rows need them:

`key`, a third argument of the enqueues, gives a number's partition key.
`split(slots)` divides a worker's slots among processes.
`send(handle)` sends a message to one of the workflows that `enqueue_many` returned.
"""

from importlib import import_module
from typing import NamedTuple


class Library(NamedTuple):
    name: str
    distribution: str


OURS, CELERY = "ours", "celery"
LIBRARIES = {
    OURS: Library("This package", "django-durable-queues"),
    "pgqueuer": Library("PgQueuer", "pgqueuer"),
    "oban": Library("Oban", "oban"),
    "procrastinate": Library("Procrastinate", "procrastinate"),
    "dbos": Library("DBOS", "dbos"),
    CELERY: Library("Celery", "celery"),
    "ox": Library("django-ox", "django-ox"),
    "tasks_db": Library("django-tasks-db", "django-tasks-db"),
}


def uses_django(name, body):
    return name in {OURS, "ox", "tasks_db"} or body == "query"


def load(name):
    from tests.benchmarks.current import run

    if uses_django(name, run.body):
        import_module("django").setup()
    return import_module(f"{__name__}.{'ours_tasks' if name == OURS and run.tasks else name}")


def shares(contestant, slots):
    return contestant.split(slots) if hasattr(contestant, "split") else [slots]
