"""Run the mixed workload without faults and with pruning, and see that nothing grows."""

import math
import time
from statistics import median

import psutil

from tests.chaos.run import Run
from tests.chaos.world import WORKFLOWS, World

SAMPLES = 30
# By how much the last third's median may pass the middle third's.
GROWTH = 1.25

LATENCY = f"""
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM started_at - due_at)) * 1000
FROM {WORKFLOWS} WHERE state = 'succeeded' AND queue = 'default' AND finished_at > now() - %s"""


def add_arguments(parser):
    parser.add_argument("--minutes", type=float, default=30)


def _resident(pid):
    return psutil.Process(pid).memory_info().rss


def sample(run, interval):
    world = run.world
    ((size,),) = world.sql(
        "SELECT sum(pg_total_relation_size(relid))::float8 FROM pg_stat_user_tables "
        "WHERE relname ^@ 'durable_queues'"
    )
    return {
        "workers' MB": sum(host.memory for host in run.hosts) / 1e6,
        "supervisors' MB": sum(_resident(host.supervisor.pid) for host in run.hosts) / 1e6,
        "connections": world.count("pg_stat_activity WHERE usename = 'app'"),
        "rows": world.count(WORKFLOWS),
        "tables' MB": size / 1e6,
        "ms to start": world.sql(LATENCY % f"interval '{interval} s'")[0][0] or math.inf,
    }


def main(directory, options):
    interval = options.minutes * 60 / SAMPLES
    with World(directory / "soak", LEASE=30, RETENTION=max(interval, 5)) as world:
        # At a set rate, or the tables' size would only follow the processor time that is free.
        run = Run(world, rest=4, bulk=2000)
        run.start()
        workers, samples, began = [host.workers for host in run.hosts], [], time.monotonic()
        for number in range(1, SAMPLES + 1):
            time.sleep(max(0, began + number * interval - time.monotonic()))
            samples.append(sample(run, interval))
            print(", ".join(f"{value:,.0f} {name}" for name, value in samples[-1].items()))
        # A worker that was replaced would hide what it had leaked.
        flat = workers == [host.workers for host in run.hosts]
        ((total,),) = world.sql(f"SELECT max(position) FROM {WORKFLOWS}")
        failed = world.count(f"{WORKFLOWS} WHERE state = 'failed'")
    print(f"About {total:,} workflows, {failed} failed.", "" if flat else "A WORKER WAS REPLACED.")
    for name in samples[0]:
        third = SAMPLES // 3
        middle, last = (median(s[name] for s in samples[n : n + third]) for n in (third, 2 * third))
        print(f"{name}: {middle:,.0f} in the middle third, {last:,.0f} in the last")
        flat &= last <= GROWTH * middle < math.inf
    return flat and not failed
