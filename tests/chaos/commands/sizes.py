"""Take payloads, nesting and batches to their limits and ten times past, under a memory cap."""

import resource
import time
from functools import reduce

from django_durable_queues import conf, values
from django_durable_queues.exceptions import UnstorableValue
from django_durable_queues.store.enqueue import MAX_BATCH_ROWS
from tests.chaos.app.workflows import echo
from tests.chaos.world import Host, World

CAP = 2 * 2**30
ROOM = conf.get().max_payload_bytes - 100
# Each makes a value of this share of its limit.
SHAPES = {
    "text": lambda share: "x" * int(ROOM * share),
    "escaped text": lambda share: "\0" * int(ROOM * share / 6),
    "bytes": lambda share: bytes(int(ROOM * share * 3 / 4)),
    "numbers": lambda share: [1_000_000] * int(ROOM * share / 8),
    "nesting": lambda share: reduce(lambda v, _: [v], range(int(values.MAX_DEPTH * share)), 0),
}
# Four times the size may take this many times as long. A quadratic cost would take sixteen.
LINEAR = 8
# Below this many seconds, a time says nothing of the size.
NOISE = 0.05


def add_arguments(parser):
    pass


def timed(action, *arguments):
    began = time.monotonic()
    action(*arguments)
    return time.monotonic() - began


def round_trip(value):
    assert echo.enqueue(value).result(120) == value


def refuse(value):
    try:
        echo.enqueue(value)
    except UnstorableValue:
        return
    raise AssertionError("A value past its limit was accepted.")


def main(directory, options):
    fine = True
    with World(directory / "sizes", LEASE=30) as world:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
        host = Host(world, "a").start().ready()
        for name, make in SHAPES.items():
            quarter, whole = (timed(round_trip, make(share)) for share in (0.25, 1))
            past = timed(refuse, make(10))
            print(
                f"{name}: there and back in {quarter:.2f} s at a quarter of the limit and "
                f"{whole:.2f} s at the limit; refused in {past:.2f} s at ten times"
            )
            fine &= whole < LINEAR * max(quarter, NOISE) and past < max(whole, NOISE)
        host.stop()
        # A batch has no limit. This is where it is split into several statements.
        sizes = [MAX_BATCH_ROWS, 10 * MAX_BATCH_ROWS, 100 * MAX_BATCH_ROWS]
        each = [timed(echo.enqueue_many, [(1,)] * size) / size for size in sizes]
        print(
            *(f"a batch of {n:,}: {t * 1e6:.0f} µs each" for n, t in zip(sizes, each, strict=True)),
            sep="\n",
        )
    return fine and each[-1] < 3 * each[0]
