"""What a trial and its workers share: memory-mapped files in the run's folder.

A record costs no system call, needs no flush and outlives its process. Times are
`time.monotonic()`, which all processes of one machine share.
"""

import bisect
import itertools
import os
import struct
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.current import run
from tests.benchmarks.memory import shared_counter, shared_memory

FOLDER = Path(run.folder)
LAYOUT = struct.Struct("qdd")
CAPACITY = 1_000_000


class Record(NamedTuple):
    number: int
    started: float
    ended: float


# Bodies wait while this byte is 0, so that no work is done before every worker has started up.
gate = shared_memory(FOLDER / "gate", 1)
# For each number, whether a body that fails at first has been tried.
tried = shared_memory(FOLDER / "tried", CAPACITY)
round_trips = shared_counter(FOLDER / "round-trips")
HELD = os.open(FOLDER / "held", os.O_CREAT | os.O_APPEND | os.O_WRONLY)


def note_held():
    os.write(HELD, b".")


def count_held():
    return os.fstat(HELD).st_size


def announce_ready():
    (FOLDER / f"{os.getpid()}.ready").touch()


def count_ready():
    return len(list(FOLDER.glob("*.ready")))


class Writer:
    """This process's records. Threads need no lock, because each draws its own offset."""

    def __init__(self):
        self.open()
        os.register_at_fork(after_in_child=self.open)

    def open(self):
        self.memory = shared_memory(FOLDER / f"{os.getpid()}.records", CAPACITY * LAYOUT.size)
        self.offsets = itertools.count(0, LAYOUT.size)

    def write(self, number, started, ended):
        LAYOUT.pack_into(self.memory, next(self.offsets), number, started, ended)


class Reader:
    """Every process's records."""

    def __init__(self):
        self.files = {}

    def count(self):
        """Cheap enough to poll while the clock runs."""
        for path in set(FOLDER.glob("*.records")) - set(self.files):
            self.files[path] = shared_memory(path, CAPACITY * LAYOUT.size)
        return sum(map(count_written, self.files.values()))

    def read(self):
        """In the order that they started."""
        self.count()
        written = (memory[: count_written(memory) * LAYOUT.size] for memory in self.files.values())
        records = (Record(*fields) for data in written for fields in LAYOUT.iter_unpack(data))
        return sorted((record for record in records if record.ended), key=lambda r: r.started)


def count_written(memory):
    def is_blank(index):
        return not LAYOUT.unpack_from(memory, index * LAYOUT.size)[-1]

    return bisect.bisect_left(range(CAPACITY), True, key=is_blank)
