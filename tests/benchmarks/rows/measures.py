"""Measurements that several groups of rows share."""

import random
import time
from statistics import median, quantiles

from tests.benchmarks import checks

WARM_UP = 10


def drain(trial):
    """Run a backlog to its end, and return its records."""
    numbers = range(trial.size)
    trial.fill(numbers)
    trial.start_workers()
    # A peer is taken at its word, which can only flatter it.
    records = trial.finish(len(numbers), getattr(trial.contestant, "all_succeeded", None))
    checks.each_ran_once(records, numbers)
    return records


def duration(records):
    return max(record.ended for record in records) - records[0].started


def per_second(trial, records):
    """Leaves out those that waited at the gate: they were claimed before the clock started."""
    checks.require(len(records) > trial.held, "all the work was claimed before the clock started")
    return (len(records) - trial.held) / duration(records)


def throughput(trial):
    return {"jobs/s": per_second(trial, drain(trial))}


def enqueues_per_second(trial, enqueue, numbers):
    """Timed in the caller, with no worker running."""
    before, started = trial.contestant.count(), time.monotonic()
    for batch in trial.batches(numbers):
        enqueue(trial.setup.body, batch)
    elapsed = time.monotonic() - started
    checks.require(trial.contestant.count() - before == len(numbers), "not each was stored once")
    return len(numbers) / elapsed


def probe(act, numbers, gap=0.02):
    """Call `act` for each number, far enough apart for the workers to go idle; return when."""
    # Uneven, so that the probes cannot fall into step with a polling interval.
    gaps = random.Random(0)
    times = {}
    for number in numbers:
        time.sleep(gap * gaps.uniform(0.75, 1.25))
        times[number] = time.monotonic()
        act(number)
    return times


def delays(times, records):
    """From just before each probe to the start of its body."""
    probes = [record for record in records if record.number in times]
    checks.each_ran_once(probes, list(times))
    ms = [1000 * (record.started - times[record.number]) for record in probes[WARM_UP:]]
    return {"ms": median(ms), "ms, 95th percentile": quantiles(ms, n=20, method="inclusive")[-1]}
