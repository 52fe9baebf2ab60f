"""Fitting into a Django project: django.tasks, the test helpers and start-up."""

import subprocess
import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

from tests.benchmarks import checks
from tests.benchmarks.rows.measures import enqueues_per_second, throughput
from tests.benchmarks.rows.queues import single_enqueues
from tests.benchmarks.rows.row import AtLeast, AtMost, Row, Setup

# A project's usual apps, and a database with no name, so any query fails. Prints the seconds taken.
SETUP = """
import sys, time
import django
from django.conf import settings

contrib = ["auth", "contenttypes", "messages", "sessions", "staticfiles"]
settings.configure(
    INSTALLED_APPS=[*(f"django.contrib.{name}" for name in contrib), *sys.argv[1:]],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql"}},
)
started = time.perf_counter()
django.setup()
print(time.perf_counter() - started)
"""


def start_up(trial):
    """From bytecode, as in an installed package. The first run writes it."""
    with TemporaryDirectory() as cache:
        command = [sys.executable, "-E", "-X", f"pycache_prefix={cache}", "-c", SETUP]

        def added(*apps):
            bare, ours = (
                float(subprocess.check_output([*command, *apps, *more]))
                for more in ([], ["django_durable_queues"])
            )
            return 1000 * (ours - bare)

        added("django.contrib.admin")
        return {
            "ms": median(added() for _ in range(trial.size)),
            "ms with the admin": median(added("django.contrib.admin") for _ in range(trial.size)),
        }


def in_requests(trial):
    """As views do under ATOMIC_REQUESTS. Django closes the connection if CONN_MAX_AGE says so."""
    from django.db import close_old_connections, transaction

    def enqueue(body, numbers):
        for number in numbers:
            with transaction.atomic():
                trial.contestant.enqueue_each(body, [number])
            close_old_connections()

    enqueue(trial.setup.body, [-1])
    return {"jobs/s": enqueues_per_second(trial, enqueue, range(trial.size))}


def in_a_test(trial):
    """Each run is in a transaction that is rolled back, so each pays for a test's first call."""
    from django.db import transaction

    from django_durable_queues.testing import run_until_idle
    from tests.benchmarks import records

    records.gate[0] = 1
    times = []
    for number in range(trial.size):
        with transaction.atomic():
            started = time.monotonic()
            (handle,) = trial.contestant.enqueue_many("steps", [number])
            run_until_idle()
            times.append(time.monotonic() - started)
            checks.require(handle.status() == "succeeded", "the workflow did not succeed")
            transaction.set_rollback(True)
    checks.each_ran_once(trial.finish(), range(trial.size * trial.setup.steps))
    return {"ms": 1000 * median(times)}


ROWS = [
    Row(
        "tasks-noop",
        "no-op tasks through django.tasks, 16 slots, persistent connections",
        throughput,
        Setup("noop", tasks=True, slots=16, conn_max_age=None),
        {"ours": 12_000, "ox": 1_000, "tasks_db": 600},
        {"jobs/s": AtLeast(5)},
    ),
    Row(
        "tasks-enqueue",
        "one django.tasks enqueue a transaction",
        single_enqueues,
        Setup("noop", tasks=True),
        {"ours": 3_000, "ox": 1_500, "tasks_db": 1_500},
        {"jobs/s": AtLeast(1)},
    ),
    *(
        Row(
            f"enqueue-{name}",
            f"one enqueue in a request's transaction, {how}",
            in_requests,
            Setup("noop", conn_max_age=age),
            dict.fromkeys(["ours", "ox", "tasks_db"], size),
            {"jobs/s": AtLeast(1)},
        )
        for name, how, age, size in [
            ("atomic", "persistent connections", None, 1_500),
            ("reconnecting", "a connection for each", 0, 150),
        ]
    ),
    Row(
        "run-until-idle",
        "a 10-step workflow enqueued and run inside a test, median",
        in_a_test,
        Setup("steps", durable=True, steps=10),
        {"ours": 40},
        {"ms": AtMost(50, relative=False)},
    ),
    Row(
        "start-up",
        "what the app adds to django.setup(), median",
        start_up,
        Setup("noop"),
        {"ours": 7},
        dict.fromkeys(["ms", "ms with the admin"], AtMost(50, relative=False)),
    ),
]
