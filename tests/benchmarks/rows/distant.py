"""Rows of the other groups with 1 ms added to each round trip, as to a managed database."""

import time
from dataclasses import replace
from statistics import median

import psycopg

from tests.benchmarks.contestants import OURS
from tests.benchmarks.rows import durable, queues
from tests.benchmarks.rows.row import AtMost

DELAY = 0.001
ROUND_TRIP = "ms a round trip"
# The share of its usual work that each contestant gets.
SHARES = {
    "noop-def": 0.6,
    "serial": 0.3,
    "steps-def": 0.5,
    "enqueue-single": 0.15,
    "enqueue-bulk": 0.3,
    "latency": 0.7,
}


def round_trip(url):
    with psycopg.connect(url, autocommit=True) as connection:
        times = []
        for _ in range(50):
            started = time.monotonic()
            connection.execute("SELECT 1")
            times.append(time.monotonic() - started)
    return 1000 * median(times)


def distant(row):
    def measure(trial):
        from tests.benchmarks.current import run

        figures = row.measure(trial)
        return {**figures, ROUND_TRIP: round_trip(run.url)} if run.contestant == OURS else figures

    whole = row.setup.steps or 1
    return replace(
        row,
        name=f"distant-{row.name}",
        title=f"{row.title}, 1 ms away",
        measure=measure,
        setup=replace(row.setup, delay=DELAY),
        sizes={n: int(size * SHARES[row.name]) // whole * whole for n, size in row.sizes.items()},
        targets={unit: type(target)(1) for unit, target in row.targets.items()}
        | {ROUND_TRIP: AtMost(None, relative=False)},
    )


ROWS = [distant(row) for row in [*queues.ROWS, *durable.ROWS] if row.name in SHARES]
