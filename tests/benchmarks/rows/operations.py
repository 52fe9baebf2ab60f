"""The median time of each public operation, through each interface that offers it."""

from dataclasses import replace
from importlib import import_module

from tests.benchmarks import checks
from tests.benchmarks.contestants import LIBRARIES, OURS
from tests.benchmarks.rows.row import OTHERS, AtMost, Row, Setup

CALLS = 60


def operations(trial):
    from tests.benchmarks.current import run
    from tests.benchmarks.operations.clock import Clock

    clock = Clock(getattr(trial.contestant, "loop", None))
    import_module(f"tests.benchmarks.operations.{run.contestant}").measure(trial, clock)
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
]
