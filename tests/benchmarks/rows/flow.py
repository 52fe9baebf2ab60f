"""Limits per key, and rate limits."""

import time
from statistics import mean

from tests.benchmarks import checks
from tests.benchmarks.rows.measures import delays, per_second, probe
from tests.benchmarks.rows.row import OTHERS, AtLeast, AtMost, Row, Setup

WINDOW = 2.5
PROBES = 110


def in_order_per_key(trial):
    """Timed for a fixed window, since a backlog with this many keys may take minutes to drain."""

    def key(number):
        return number % trial.setup.keys

    numbers = range(trial.size)
    trial.fill(numbers, key=key)
    trial.start_workers()
    time.sleep(WINDOW)
    closed = time.monotonic()
    records = trial.finish()
    checks.in_order(records, numbers, key)
    if len(records) == trial.size:
        return {"jobs/s": per_second(trial, records)}
    # Counted to the window's end, or a contestant that stalled would look fast.
    done = sum(record.ended <= closed for record in records)
    return {"jobs/s": (done - trial.held) / (closed - records[0].started)}


def probe_other_keys(trial):
    """Return the latency of new keys, and the records of everything else."""

    def enqueue(number):
        trial.contestant.enqueue_each(trial.setup.body, [number], key=lambda n: f"other {n}")

    times = probe(enqueue, range(-trial.scaled(PROBES), 0))
    time.sleep(0.5)
    records = trial.finish()
    return delays(times, records)["ms"], [record for record in records if record.number >= 0]


def beside_hot_key(trial):
    trial.fill(range(trial.size), body="anap", key=lambda number: "hot")
    trial.start_workers()
    latency, hot = probe_other_keys(trial)
    checks.in_order(hot, range(trial.size))
    return {"ms": latency}


def beside_blocked_keys(trial):
    """Each blocked key has a sleeping workflow that holds its turn, and another behind it."""
    trial.fill(range(2 * trial.size), body="sleep", key=lambda number: number % trial.size)
    trial.start_workers()
    trial.wait_for_records(trial.size)
    # Each key is looked at once more after it has become blocked, and new keys wait behind that.
    began, ticket = time.monotonic(), "SELECT true FROM durable_queues_ticket LIMIT 1"
    trial.wait_until(lambda: not trial.database.execute(ticket).fetchone(), "the tickets to go")
    settling = time.monotonic() - began
    latency, blocked = probe_other_keys(trial)
    checks.each_ran_once(blocked, range(trial.size))
    return {"ms": latency} | (
        {"s, until all are known to be blocked": settling} if trial.size else {}
    )


def rate_used(trial):
    """At the full rate, each start comes exactly one second after the one `rate` before it."""
    rate = trial.setup.rate
    # Enqueued once the workers are up: a start held at the gate would shorten the first window.
    trial.start_workers()
    trial.contestant.enqueue_many(trial.setup.body, range(trial.size))
    records = trial.finish(trial.size)
    checks.each_ran_once(records, range(trial.size))
    checks.within_rate(records, rate)
    windows = (b.started - a.started for a, b in zip(records, records[rate:], strict=False))
    return {"% used": 100 / mean(windows)}


ROWS = [
    *(
        Row(
            f"keys-{keys}",
            f"in order per key, {keys:,} keys, one process, 100 slots"
            + " (DBOS has a tenth)" * (sizes["dbos"] < keys),
            in_order_per_key,
            Setup("anoop", partition_concurrency=1, keys=keys),
            sizes,
            {"jobs/s": AtLeast(2)},
        )
        for keys, sizes in {
            10: {"ours": 15_000, "dbos": 2_000, "procrastinate": 2_500},
            1_000: {"ours": 30_000, "dbos": 3_000, "procrastinate": 3_000},
            # DBOS gets a tenth of the keys, since it would take minutes to enqueue them all.
            100_000: {"ours": 100_000, "dbos": 10_000, "procrastinate": 100_000},
        }.items()
    ),
    Row(
        "hot-key",
        "other keys' latency beside one with 500,000 enqueued, against an idle queue",
        beside_hot_key,
        Setup("anoop", partition_concurrency=1),
        {"ours": 500_000},
        {"ms": AtMost(2)},
        baseline={"size": 0},
    ),
    Row(
        "blocked-keys",
        "other keys' latency beside 50,000 blocked keys, against an idle queue",
        beside_blocked_keys,
        Setup("anoop", partition_concurrency=1, durable=True),
        {"ours": 50_000},
        {"ms": AtMost(2), OTHERS: AtMost(None, relative=False)},
        baseline={"size": 0},
    ),
    *(
        Row(
            f"rate-{rate}",
            f"a saturated limit of {rate:,} starts a second, 3 workers",
            rate_used,
            Setup("anoop", workers=3, rate=rate),
            {"ours": 4 * rate},
            {"% used": AtLeast(95, relative=False)},
        )
        for rate in (10, 100, 1_000)
    ),
]
