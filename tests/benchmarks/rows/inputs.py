"""Other work than one queue of small jobs that succeed."""

from tests.benchmarks import checks
from tests.benchmarks.rows.measures import drain, enqueues_per_second, per_second, throughput
from tests.benchmarks.rows.queues import BEHIND_DEF
from tests.benchmarks.rows.row import OTHERS, AtLeast, Row, Setup

NEVER_SLOWER = {OTHERS: AtLeast(1)}


def payloads(trial):
    """Some are enqueued one by one and the rest in bulk, and then all are run."""
    contestant, numbers = trial.contestant, range(trial.size)
    alone = min(trial.size // 3, 1_000)
    contestant.enqueue_each(trial.setup.body, numbers[:1])
    figures = {
        "single enqueues/s": enqueues_per_second(trial, contestant.enqueue_each, numbers[1:alone]),
        "bulk enqueues/s": enqueues_per_second(trial, contestant.enqueue_many, numbers[alone:]),
    }
    trial.settle()
    trial.start_workers()
    records = trial.finish(trial.size)
    checks.each_ran_once(records, numbers)
    return {**figures, "jobs/s": per_second(trial, records)}


def priorities(trial):
    from tests.benchmarks.jobs import priority

    records = drain(trial)
    checks.by_priority(records, priority)
    return {"jobs/s": per_second(trial, records)}


def retries(trial):
    trial.fill(range(trial.size))
    trial.start_workers()
    records = trial.finish(2 * trial.size)
    checks.each_ran_once(records, range(-trial.size, trial.size))
    return {"attempts/s": per_second(trial, records)}


ROWS = [
    *(
        Row(
            f"payload-{name.replace(' ', '').lower()}",
            f"a def with {name} of JSON, {slots} slots",
            payloads,
            Setup("carry", slots=slots, payload=size, conn_max_age=None),
            sizes,
            NEVER_SLOWER,
        )
        for name, size, slots, sizes in [
            ("100 B", 100, 100, {"ours": 20_000, "pgqueuer": 8_000, "oban": 4_000, **BEHIND_DEF}),
            (
                "10 KB",
                10_000,
                16,
                {"ours": 2_400, "pgqueuer": 1_800, "oban": 1_200} | dict.fromkeys(BEHIND_DEF, 240),
            ),
            (
                "1 MB",
                1_000_000,
                4,
                dict.fromkeys(["ours", "pgqueuer", "oban", "dbos", "celery"], 30)
                | dict.fromkeys(["procrastinate", "ox", "tasks_db"], 9),
            ),
        ]
    ),
    Row(
        "queues-200",
        "no-op def over 200 queues, 200 slots",
        throughput,
        Setup("noop", slots=200, queues=200, conn_max_age=None),
        {"ours": 10_000, "pgqueuer": 6_000, "oban": 1_000, **BEHIND_DEF, "dbos": 400},
        NEVER_SLOWER,
    ),
    Row(
        "priorities",
        "no-op def at 4 mixed priorities, 16 slots",
        priorities,
        Setup("noop", slots=16, priorities=4, conn_max_age=None),
        {"ours": 12_000, "pgqueuer": 4_000, "oban": 3_000, **BEHIND_DEF},
        NEVER_SLOWER,
    ),
    Row(
        "retries",
        "a def that fails once and is retried with no wait, 100 slots",
        retries,
        Setup("flaky", conn_max_age=None),
        {"ours": 3_000, "pgqueuer": 1_000, "oban": 2_000}
        | dict.fromkeys(["procrastinate", "dbos", "celery", "ox"], 240),
        NEVER_SLOWER,
    ),
]
