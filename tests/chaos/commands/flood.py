"""Enqueue over ten times faster than a worker drains, and watch the worker's memory."""

import time

from tests.chaos.app.workflows import work
from tests.chaos.world import WORKFLOWS, Host, World

# The worker's 16 threads run 320 of these a second at best.
BODY, EACH_SECOND = 0.05, 4000


def add_arguments(parser):
    parser.add_argument("--seconds", type=int, default=30)


def main(directory, options):
    with World(directory / "flood", LEASE=30) as world:
        host = Host(world, "a").start().ready()
        memory, began = [], time.monotonic()
        for second in range(1, options.seconds + 1):
            work.enqueue_many([("x" * 500, BODY)] * EACH_SECOND)
            time.sleep(max(0, began + second - time.monotonic()))
            memory.append(host.memory / 1e6)
        ran = world.count(f"{WORKFLOWS} WHERE state = 'succeeded'")
    enqueued, early = options.seconds * EACH_SECOND, memory[len(memory) // 10]
    print(f"{enqueued:,} were enqueued while {ran:,} ran.")
    print(
        f"The worker had {early:.1f} MB after a tenth of the time, and {max(memory):.1f} at most."
    )
    return enqueued >= 10 * ran > 0 and max(memory) < 1.05 * early
