"""The median time of each public operation, through each interface that offers it."""

from dataclasses import replace
from functools import partial
from importlib import import_module

from tests.benchmarks import checks
from tests.benchmarks.contestants import LIBRARIES, OURS
from tests.benchmarks.rows.distant import DELAY
from tests.benchmarks.rows.row import OTHERS, AtMost, Row, Setup

CALLS = 60


def operations(trial, measure="measure"):
    from tests.benchmarks.current import run
    from tests.benchmarks.operations.clock import Clock

    clock = Clock(getattr(trial.contestant, "loop", None))
    getattr(import_module(f"tests.benchmarks.operations.{run.contestant}"), measure)(trial, clock)
    checks.none_ran_twice(trial.finish())
    return clock.figures


EVERY_OPERATION = Row(
    "every-operation",
    "each public operation on small tables (we delete, and act on 100, through the command)",
    operations,
    Setup(
        "noop", slots=16, conn_max_age=None, durable=True, tasks=True, trickle=True, results=True
    ),
    dict.fromkeys(LIBRARIES, CALLS),
    {OTHERS: AtMost(1)},
)
ROWS = [
    EVERY_OPERATION,
    replace(
        EVERY_OPERATION,
        name="history-operations",
        title="each public operation, beside 5,000,000 ended and 1,000,000 enqueued workflows",
        setup=replace(EVERY_OPERATION.setup, history=True),
        sizes={OURS: 40},
        targets={OTHERS: AtMost(1000, relative=False)},
    ),
    replace(
        EVERY_OPERATION,
        name="distant-operations",
        title="each public operation, 1 ms away",
        setup=replace(EVERY_OPERATION.setup, delay=DELAY),
    ),
    *(
        Row(
            f"operations-{name.replace(' ', '').lower()}",
            f"each interface with {name} of JSON",
            partial(operations, measure="measure_payloads"),
            Setup("carry", payload=size, conn_max_age=None, durable=True, tasks=True),
            dict.fromkeys([OURS, "pgqueuer", "oban", "ox", "tasks_db"], calls),
            {OTHERS: AtMost(1)},
        )
        for name, size, calls in [("10 KB", 10_000, CALLS), ("1 MB", 1_000_000, 20)]
    ),
]
