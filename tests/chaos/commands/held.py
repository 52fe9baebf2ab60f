"""Measure throughput while another program holds a transaction open, which stops vacuum."""

import time

from tests.chaos import records
from tests.chaos.app.workflows import nothing, work
from tests.chaos.world import Host, World

BATCH = 10_000
PARTS = 10


def add_arguments(parser):
    parser.add_argument("--workflows", type=int, default=1_000_000)


def feed(world, name, total):
    """Keep two batches in line, and a trickle on an ordered queue. Return when all have run."""
    handles = []
    for first in range(0, total, BATCH):
        work.using(queue="serial").enqueue_many((f"{name} {first + n}", 0) for n in range(10))
        handles.append(nothing.enqueue_many([(name,)] * BATCH)[-1])
        if len(handles) > 2:
            handles.pop(0).result(600)
    while world.unfinished():
        time.sleep(0.2)


def speeds(seen, name, parts):
    times = [record.time for record in seen if (record.event, record.label) == ("ran", name)]
    size = (len(times) - 1) // parts
    return [size / (times[(n + 1) * size] - times[n * size]) for n in range(parts)]


def main(directory, options):
    with World(directory / "held", fsync=True, LEASE=30) as world:
        Host(world, "a", "--threads=100").start().ready()
        feed(world, "normal", options.workflows // 5)
        with world.connect() as other:
            other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()")
            feed(world, "held", options.workflows)
    seen = records.read(world.directory / "records")
    (normal,), held = speeds(seen, "normal", 1), speeds(seen, "held", PARTS)
    line = [(r.event, int(r.label[5:])) for r in seen if r.label.startswith("held ")]
    numbers = sorted({number for _, number in line})
    in_order = line == [(event, number) for number in numbers for event in ("start", "end")]
    print(f"Normal: {normal:,.0f} a second. Held, by tenths:", *(f"{each:,.0f}" for each in held))
    print(f"The slowest is {min(held) / normal:.0%} of normal.")
    print(f"{len(numbers)} on an ordered queue ran {'in' if in_order else 'OUT OF'} order.")
    return in_order and min(held) >= normal / 2
