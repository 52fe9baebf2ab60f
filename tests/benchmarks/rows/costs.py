"""What work costs the database, and what a worker costs without any."""

import time

from tests.benchmarks import checks
from tests.benchmarks.rows.measures import probe
from tests.benchmarks.rows.row import OTHERS, AtMost, Row, Setup

IDLE = 5
FIGURES = {OTHERS: AtMost(None, relative=False)}


def costs(enqueue):
    """For each record: all that the server does from the first enqueue to the last finish."""

    def measure(trial):
        from tests.benchmarks import meters

        workflows = trial.size // (trial.setup.steps or 1)
        trial.contestant.count()
        callers = meters.connections(trial.database)
        trial.start_workers()
        before = meters.server_totals(trial.database)
        enqueue(trial, range(workflows))
        trial.wait_for_records(trial.size)
        # For the last outcomes to be stored.
        time.sleep(0.1)
        after = meters.server_totals(trial.database)
        held = meters.connections(trial.database) - callers
        checks.each_ran_once(trial.finish(), range(trial.size))
        checks.require(trial.contestant.count(state="succeeded") == workflows, "some did not end")
        each = {unit: (after[unit] - before[unit]) / trial.size for unit in after}
        return {**each, "connections of a supervisor and worker": held}

    return measure


def in_bulk(trial, numbers):
    with trial.bodies_held():
        for batch in trial.batches(numbers):
            trial.contestant.enqueue_many(trial.setup.body, batch)


def one_by_one(trial, numbers):
    trial.contestant.enqueue_each(trial.setup.body, numbers)


def slowly(trial, numbers):
    probe(lambda number: one_by_one(trial, [number]), numbers)


def idle(trial):
    """The job at the end shows that the worker was serving the last of its queues."""
    from tests.benchmarks import meters

    meters.log_statements(trial.database)
    trial.start_workers()
    time.sleep(1)
    processes = trial.processes()
    cpu, statements = meters.cpu_seconds(processes), meters.statements_logged()
    time.sleep(IDLE)
    figures = {
        "% of a core": 100 * (meters.cpu_seconds(processes) - cpu) / IDLE,
        "queries/s": (meters.statements_logged() - statements) / IDLE,
        "connections": meters.connections(trial.database) - 1,
    }
    trial.contestant.enqueue_each(trial.setup.body, [-1])
    checks.each_ran_once(trial.finish(1), [-1])
    return figures


ROWS = [
    *(
        Row(f"cost-{name}", title, costs(enqueue), setup, {"ours": size}, FIGURES)
        for name, title, enqueue, setup, size in [
            (
                "batched",
                "a workflow, enqueued in bulk and run under load",
                in_bulk,
                Setup("noop", delay=0),
                30_000,
            ),
            (
                "busy",
                "a workflow, enqueued singly by a caller that never rests",
                one_by_one,
                Setup("noop", delay=0),
                2_000,
            ),
            (
                "alone",
                "a workflow by itself, at about 45 a second",
                slowly,
                Setup("noop", delay=0),
                200,
            ),
            (
                "orm",
                "a workflow with one ORM query, under load, 16 slots",
                in_bulk,
                Setup("query", slots=16, delay=0),
                2_000,
            ),
            (
                "step",
                "a step, under load",
                in_bulk,
                Setup("steps", slots=50, durable=True, steps=100, delay=0),
                20_000,
            ),
            (
                "step-alone",
                "a step of a workflow by itself",
                in_bulk,
                Setup("steps", slots=1, durable=True, steps=100, delay=0),
                2_000,
            ),
        ]
    ),
    Row(
        "idle",
        "an idle supervisor and worker with 200 queues against 1",
        idle,
        Setup("noop", slots=16, queues=200),
        {"ours": 1},
        # The window can catch one more poll or one fewer.
        {"% of a core": AtMost(1, relative=False), "queries/s": AtMost(1.2), **FIGURES},
        baseline={"queues": 1},
    ),
]
