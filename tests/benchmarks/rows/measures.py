"""Measurements that several groups of rows share."""

import random
import time
from statistics import median

from tests.benchmarks import checks

WARM_UP = 10


def drain(trial):
    """Run a backlog to its end, and return its records."""
    numbers = range(trial.size)
    trial.fill(numbers)
    trial.start_workers()
    records = trial.finish(len(numbers))
    checks.each_ran_once(records, numbers)
    return records


def duration(records):
    return max(record.ended for record in records) - records[0].started


def per_second(records):
    return len(records) / duration(records)


def probe(act, numbers):
    """Call `act` for each number, far enough apart for the workers to go idle; return when."""
    # Uneven, so that the probes cannot fall into step with a polling interval.
    gaps = random.Random(0)
    times = {}
    for number in numbers:
        time.sleep(gaps.uniform(0.015, 0.025))
        times[number] = time.monotonic()
        act(number)
    return times


def median_delay_ms(times, records):
    """From just before each probe to the start of its body."""
    probes = [record for record in records if record.number in times]
    checks.each_ran_once(probes, list(times))
    return 1000 * median(record.started - times[record.number] for record in probes[WARM_UP:])
