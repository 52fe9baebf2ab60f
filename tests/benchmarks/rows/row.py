"""What a row is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tests.benchmarks.contestants import OURS


@dataclass(frozen=True)
class Setup:
    """What every contestant of a row is given. `slots` is per worker, and `rate` per second."""

    body: str
    slots: int = 100
    workers: int = 1
    concurrency: int | None = None
    partition_concurrency: int | None = None
    keys: int | None = None
    rate: int | None = None
    conn_max_age: int | None = 0
    durable: bool = False
    steps: int = 0


@dataclass(frozen=True)
class Target:
    """A bound on our median or, if `relative`, on its ratio to the best other median."""

    bound: float | None
    relative: bool = True

    def __str__(self):
        return f"{self.words} {self.bound:g}{'x' if self.relative else ''}"


class AtLeast(Target):
    words, best = "at least", max

    def is_met(self, figure):
        return figure >= self.bound


class AtMost(Target):
    words, best = "at most", min

    def is_met(self, figure):
        return figure <= self.bound


class Entry(NamedTuple):
    label: str
    contestant: str
    size: int


@dataclass(frozen=True)
class Row:
    """`measure(trial)` does the work, checks it, and returns a figure for each unit in `targets`.

    `sizes` names the contestants and how much work each gets. Where the figure is a rate, that is
    2 to 4 seconds' worth, so the slower get less. With `baseline`, we also race ourselves at that
    size.
    """

    name: str
    title: str
    measure: Callable
    setup: Setup
    sizes: dict[str, int]
    targets: dict[str, Target]
    baseline: int | None = None

    def entries(self, contestants):
        entries = [Entry(name, name, size) for name, size in self.sizes.items()]
        if self.baseline is not None:
            entries.append(Entry("baseline", OURS, self.baseline))
        return [entry for entry in entries if entry.contestant in contestants]
