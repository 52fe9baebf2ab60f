"""Enqueueing, and running jobs under the three limits."""

from tests.benchmarks import checks
from tests.benchmarks.rows.measures import (
    delays,
    drain,
    duration,
    enqueues_per_second,
    per_second,
    probe,
    throughput,
)
from tests.benchmarks.rows.row import AtLeast, AtMost, Row, Setup

CLAIMS = 8_000
# The sizes for the peers that are far behind at a no-op. Celery runs only a `def`.
BEHIND = {"procrastinate": 400, "dbos": 300, "ox": 300, "tasks_db": 300}
BEHIND_DEF = {**BEHIND, "celery": 600}
# With 1,000 slots, that many are claimed before the clock starts.
WIDE = {"procrastinate": 1_200, "dbos": 1_600}


def serial(trial):
    records = drain(trial)
    checks.in_order(records, range(trial.size))
    return {"jobs/s": per_second(trial, records)}


def slots_busy(trial):
    records = drain(trial)
    checks.within_concurrency(records, trial.setup.concurrency)
    busy = sum(record.ended - record.started for record in records)
    return {"% busy": 100 * busy / (duration(records) * trial.setup.concurrency)}


def latency(trial):
    trial.start_workers()
    times = probe(lambda n: trial.contestant.enqueue_each(trial.setup.body, [n]), range(trial.size))
    return delays(times, trial.finish(trial.size))


def single_enqueues(trial):
    trial.contestant.enqueue_each(trial.setup.body, [-1])
    return {"jobs/s": enqueues_per_second(trial, trial.contestant.enqueue_each, range(trial.size))}


def bulk_enqueues(trial):
    trial.contestant.enqueue_many(trial.setup.body, [-1])
    return {"jobs/s": enqueues_per_second(trial, trial.contestant.enqueue_many, range(trial.size))}


def deep_backlog(trial):
    """With few slots, a claim is most of a job's cost."""
    claims = trial.scaled(CLAIMS)
    trial.fill(range(trial.size))
    trial.start_workers()
    trial.wait_for_records(claims)
    memory = sum(process.memory_info().rss for process in trial.processes())
    records = trial.finish()
    checks.none_ran_twice(records)
    return {"ms/job": 1000 / per_second(trial, records[:claims]), "MiB": memory / 2**20}


def noops(name, body, slots, target, ours, pgqueuer, oban):
    behind = (BEHIND_DEF if body == "noop" else BEHIND) | (WIDE if slots > 100 else {})
    return Row(
        name,
        f"no-op {'def' if body == 'noop' else 'async def'}, {slots:,} slots",
        throughput,
        Setup(body, slots=slots, conn_max_age=None),
        {"ours": ours, "pgqueuer": pgqueuer, "oban": oban, **behind},
        {"jobs/s": AtLeast(target)},
    )


ROWS = [
    noops("noop-def-16", "noop", 16, 2, ours=12_000, pgqueuer=4_000, oban=3_000),
    noops("noop-def", "noop", 100, 3, ours=50_000, pgqueuer=15_000, oban=6_000),
    noops("noop-def-1000", "noop", 1_000, 1, ours=30_000, pgqueuer=12_000, oban=8_000),
    noops("noop-async-16", "anoop", 16, 1, ours=12_000, pgqueuer=5_000, oban=3_000),
    noops("noop-async", "anoop", 100, 2.5, ours=50_000, pgqueuer=24_000, oban=8_000),
    noops("noop-async-1000", "anoop", 1_000, 2, ours=60_000, pgqueuer=32_000, oban=12_000),
    Row(
        "orm",
        "one ORM query, 16 slots, CONN_MAX_AGE=0, under which the peers connect for each job",
        throughput,
        Setup("query", slots=16),
        {"ours": 4_000, "ox": 160, "tasks_db": 160, "celery": 240},
        {"jobs/s": AtLeast(3)},
    ),
    Row(
        "orm-persistent",
        "one ORM query, 16 slots, persistent connections, against Django queues",
        throughput,
        Setup("query", slots=16, conn_max_age=None),
        {"ours": 6_000, "ox": 1_000, "tasks_db": 600, "celery": 800, "procrastinate": 600},
        {"jobs/s": AtLeast(3)},
    ),
    Row(
        "orm-others",
        "one ORM query, 16 slots, against queues that leave Django's connections unmanaged",
        throughput,
        Setup("query", slots=16, conn_max_age=None),
        {"ours": 4_000, "pgqueuer": 2_000, "oban": 2_000, "dbos": 200},
        {"jobs/s": AtLeast(1)},
    ),
    Row(
        "serial",
        "concurrency=1, in order, 3 workers",
        serial,
        Setup("anoop", slots=16, workers=3, concurrency=1),
        {"ours": 2_000, "procrastinate": 600, "pgqueuer": 400, "dbos": 80},
        {"jobs/s": AtLeast(4)},
    ),
    Row(
        "limited",
        "concurrency=10, 20 ms bodies, 3 workers",
        slots_busy,
        Setup("anap", slots=20, workers=3, concurrency=10),
        {"ours": 1_000, "pgqueuer": 700, "dbos": 300},
        {"% busy": AtLeast(92, relative=False)},
    ),
    *(
        Row(
            name,
            f"enqueue to start of {kind} on an idle queue",
            latency,
            Setup(body, slots=16, conn_max_age=None, trickle=True),
            {"ours": 310, "pgqueuer": 310, "oban": 310, "procrastinate": 110, "dbos": 50, **more},
            dict.fromkeys(["ms", "ms, 95th percentile"], AtMost(0.6)),
        )
        for name, kind, body, more in [
            ("latency", "an async def", "anoop", {"ox": 50, "tasks_db": 50}),
            ("latency-def", "a def", "noop", {"celery": 310, "ox": 50, "tasks_db": 50}),
        ]
    ),
    Row(
        "enqueue-single",
        "one enqueue a transaction",
        single_enqueues,
        Setup("noop"),
        {"ours": 4_000, "pgqueuer": 4_000, "dbos": 300}
        | dict.fromkeys(["oban", "procrastinate", "celery", "ox", "tasks_db"], 1_000),
        {"jobs/s": AtLeast(1.5)},
    ),
    Row(
        "enqueue-bulk",
        "5,000 enqueues a call",
        bulk_enqueues,
        Setup("noop"),
        {"ours": 150_000, "pgqueuer": 80_000, "celery": 1_000, "tasks_db": 1_000, "dbos": 2_000}
        | dict.fromkeys(["oban", "procrastinate", "ox"], 5_000),
        {"jobs/s": AtLeast(2)},
    ),
    Row(
        "backlog",
        f"the first {CLAIMS:,} jobs of 1,000,000 against those of 10,000, 4 slots",
        deep_backlog,
        Setup("noop", slots=4),
        {"ours": 1_000_000},
        {"ms/job": AtMost(1.15), "MiB": AtMost(1.05)},
        baseline={"size": 10_000},
    ),
]
