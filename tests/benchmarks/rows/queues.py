"""Enqueueing, and running jobs under the three limits."""

import time

from tests.benchmarks import checks
from tests.benchmarks.rows.measures import drain, duration, median_delay_ms, per_second, probe
from tests.benchmarks.rows.row import AtLeast, AtMost, Row, Setup

BULK = 5_000
CLAIMS = 8_000


def throughput(trial):
    return {"jobs/s": per_second(drain(trial))}


def serial(trial):
    records = drain(trial)
    checks.in_order(records, range(trial.size))
    return {"jobs/s": per_second(records)}


def slots_busy(trial):
    records = drain(trial)
    checks.within_concurrency(records, trial.setup.concurrency)
    busy = sum(record.ended - record.started for record in records)
    return {"% busy": 100 * busy / (duration(records) * trial.setup.concurrency)}


def latency(trial):
    trial.start_workers()
    times = probe(lambda n: trial.contestant.enqueue_each(trial.setup.body, [n]), range(trial.size))
    return {"ms": median_delay_ms(times, trial.finish(trial.size))}


def enqueues(trial, enqueue):
    """Timed in the caller, with no worker running."""
    enqueue(trial.setup.body, [-1])
    started = time.monotonic()
    for first in range(0, trial.size, BULK):
        enqueue(trial.setup.body, range(first, min(first + BULK, trial.size)))
    elapsed = time.monotonic() - started
    checks.require(trial.contestant.count() == trial.size + 1, "not every job was stored once")
    return {"jobs/s": trial.size / elapsed}


def deep_backlog(trial):
    """With few slots, a claim is most of a job's cost."""
    trial.fill(range(trial.size))
    trial.start_workers()
    trial.wait_for_records(CLAIMS)
    memory = sum(process.memory_info().rss for process in trial.processes())
    records = trial.finish()
    checks.none_ran_twice(records)
    return {"ms/job": 1000 / per_second(records[:CLAIMS]), "MiB": memory / 2**20}


ROWS = [
    Row(
        "noop-def",
        "no-op def, one process, 100 slots",
        throughput,
        Setup("noop"),
        {"ours": 40_000, "pgqueuer": 24_000},
        {"jobs/s": AtLeast(2)},
    ),
    Row(
        "noop-async",
        "no-op async def, one process, 100 slots",
        throughput,
        Setup("anoop"),
        {"ours": 60_000, "pgqueuer": 40_000},
        {"jobs/s": AtLeast(2)},
    ),
    Row(
        "orm",
        "one ORM query, 16 slots, Django's default CONN_MAX_AGE",
        throughput,
        Setup("query", slots=16),
        {"ours": 6_000, "ox": 400, "tasks_db": 320},
        {"jobs/s": AtLeast(2)},
    ),
    Row(
        "orm-persistent",
        "the same with CONN_MAX_AGE=None, which spares the peers a connection per job",
        throughput,
        Setup("query", slots=16, conn_max_age=None),
        {"ours": 6_000, "ox": 1_600, "tasks_db": 1_200},
        {"jobs/s": AtLeast(None)},
    ),
    Row(
        "serial",
        "concurrency=1, in order, 3 workers",
        serial,
        Setup("anoop", slots=16, workers=3, concurrency=1),
        {"ours": 2_500, "procrastinate": 1_200},
        {"jobs/s": AtLeast(2)},
    ),
    Row(
        "limited",
        "concurrency=10, 20 ms bodies, 3 workers",
        slots_busy,
        Setup("anap", slots=20, workers=3, concurrency=10),
        {"ours": 1_000, "pgqueuer": 1_000, "dbos": 600},
        {"% busy": AtLeast(85, relative=False)},
    ),
    Row(
        "latency",
        "enqueue to start on an idle queue, median",
        latency,
        Setup("anoop"),
        {"ours": 110, "pgqueuer": 110},
        {"ms": AtMost(1)},
    ),
    Row(
        "enqueue-single",
        "one enqueue a transaction",
        lambda trial: enqueues(trial, trial.contestant.enqueue_each),
        Setup("noop"),
        {"ours": 6_000, "pgqueuer": 6_000},
        {"jobs/s": AtLeast(1)},
    ),
    Row(
        "enqueue-bulk",
        f"{BULK:,} enqueues a call",
        lambda trial: enqueues(trial, trial.contestant.enqueue_many),
        Setup("noop"),
        {"ours": 200_000, "pgqueuer": 150_000},
        {"jobs/s": AtLeast(1.5)},
    ),
    Row(
        "backlog",
        f"the first {CLAIMS:,} jobs of 1,000,000 against those of 10,000, 4 slots",
        deep_backlog,
        Setup("noop", slots=4),
        {"ours": 1_000_000},
        {"ms/job": AtMost(1.15), "MiB": AtMost(1.05)},
        baseline=10_000,
    ),
]
