"""One adapter for each library: a module that configures itself from `current.run`.

`install()` creates its tables.
`enqueue_many(body, numbers, key)` enqueues a body, by name, once for each number. `key` is `None`,
or gives a number's partition key.
`serve(index, slots)` is a worker process. It calls `announce_ready()` once its code is loaded.

Only where its rows need them:

`split(slots)` divides a worker's slots among processes.
`enqueue_each(body, numbers)` commits each enqueue on its own.
`count()` is how many jobs are stored.
`send(handle)` sends a message to one of the workflows that `enqueue_many` returned.
"""

from importlib import import_module

import django

OURS = "ours"
DISTRIBUTIONS = {
    OURS: "django-durable-queues",
    "pgqueuer": "pgqueuer",
    "procrastinate": "procrastinate",
    "dbos": "dbos",
    "ox": "django-ox",
    "tasks_db": "django-tasks-db",
}
# The body that every contestant runs through django.tasks.
TASK = "task"
DJANGO_APPS = {OURS, "ox", "tasks_db"}


def load(name):
    if name in DJANGO_APPS:
        django.setup()
    if name == OURS and import_module("tests.benchmarks.current").run.body == TASK:
        name = "ours_tasks"
    return import_module(f"{__name__}.{name}")
