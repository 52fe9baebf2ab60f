"""What a row is made of."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from tests.benchmarks.contestants import OURS

BASELINE = "baseline"
# In a row's targets, stands for every figure that is not named.
OTHERS = "*"


@dataclass(frozen=True)
class Setup:
    """What every contestant of a row is given."""

    body: str
    # For each worker.
    slots: int = 100
    workers: int = 1
    queues: int = 1
    priorities: int = 1
    # Bytes of JSON.
    payload: int = 0
    concurrency: int | None = None
    partition_concurrency: int | None = None
    keys: int | None = None
    # Starts a second.
    rate: int | None = None
    conn_max_age: int | None = 0
    # Whether ours declares steps, and how many a workflow has.
    durable: bool = False
    steps: int = 0
    # Whether ours goes through django.tasks.
    tasks: bool = False
    # Whether work comes to idle workers, so that peers which poll should do so often.
    trickle: bool = False
    # Whether results are stored, and workers load the workflows in `operations`.
    results: bool = False
    # Whether the tables start out as `history` fills them.
    history: bool = False
    # Whether connections go through PgBouncer.
    pooled: bool = False
    # The seconds that `proxy` adds to each round trip. With 0 it only counts them.
    delay: float | None = None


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
    setup: Setup

    def scaled(self, scale):
        """Smaller, but with more work than its slots or one second's starts, in whole workflows."""
        least = 2 * max(20, self.setup.slots * self.setup.priorities, self.setup.rate or 0)
        size = max(least, round(self.size * scale))
        return self._replace(size=min(self.size, size + -size % (self.setup.steps or 1)))


@dataclass(frozen=True)
class Row:
    """`measure(trial)` does the work, checks it, and returns a figure for each unit in `targets`.

    `sizes` names the contestants and how much work each gets. Where the figure is a rate, that is
    about 2 seconds' worth, and less for a peer that is over 3 times slower than the best. With
    `baseline`, we also race ourselves with those changes to the setup or to "size".
    """

    name: str
    title: str
    measure: Callable
    setup: Setup
    sizes: dict[str, int]
    targets: dict[str, Target]
    baseline: dict | None = None

    def target(self, unit):
        return self.targets.get(unit) or self.targets[OTHERS]

    def entries(self, contestants, scale):
        entries = [Entry(name, name, size, self.setup) for name, size in self.sizes.items()]
        if self.baseline:
            changes = {"size": self.sizes[OURS], **self.baseline}
            size = changes.pop("size")
            entries.append(Entry(BASELINE, OURS, size, replace(self.setup, **changes)))
        return [entry.scaled(scale) for entry in entries if entry.contestant in contestants]

    def against_itself(self, prefix, title, share, **changes):
        """This row with `changes` to its setup, which should leave us `share` of our speed."""
        bounds = {AtLeast: AtLeast(share), AtMost: AtMost(round(1 / share, 2))}
        return replace(
            self,
            name=f"{prefix}-{self.name}",
            title=f"{self.title}, {title}",
            setup=replace(self.setup, **changes),
            sizes={OURS: self.sizes[OURS]},
            baseline={name: getattr(self.setup, name) for name in changes},
            targets={unit: bounds[type(target)] for unit, target in self.targets.items()},
        )
