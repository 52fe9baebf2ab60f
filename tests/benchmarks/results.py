"""The file of results, and what its figures say of the targets."""

import json
from statistics import median
from typing import NamedTuple

from tests.benchmarks.contestants import OURS
from tests.benchmarks.rows.row import AtLeast, Row


class Comparison(NamedTuple):
    """Our median of one figure, and the best other one if there is any."""

    row: Row
    unit: str
    ours: float
    rival: str | None
    theirs: float | None

    @property
    def target(self):
        return self.row.target(self.unit)

    @property
    def ratio(self):
        return self.ours / self.theirs if self.theirs else None

    @property
    def speed(self):
        """The ratio, turned so that more is better."""
        return self.ratio if isinstance(self.target, AtLeast) else 1 / self.ratio

    @property
    def is_met(self):
        """`None` without a target, or without the rival that it needs."""
        figure = self.ratio if self.target.relative else self.ours
        return None if None in (figure, self.target.bound) else self.target.is_met(figure)


def figures(results):
    """Each run's figure, by unit and label. An entry that failed any run has none."""
    found = {}
    for label, result in results.items():
        for run in [] if result["errors"] else result["runs"]:
            for unit, value in run.items():
                found.setdefault(unit, {}).setdefault(label, []).append(value)
    return found


def compare(row, results):
    """Nothing if any run failed, since that contestant may have been the best."""
    if any(result["errors"] for result in results.values()):
        return
    for unit, values in figures(results).items():
        medians = {label: median(each) for label, each in values.items()}
        if (ours := medians.pop(OURS, None)) is not None:
            rival = row.target(unit).best(medians, key=medians.get, default=None)
            yield Comparison(row, unit, ours, rival, medians.get(rival))


def read(path):
    return json.loads(path.read_text())


def store(path, environment, name, results):
    """Replace one row, whole: figures from different sittings are no race."""
    rows = read(path)["rows"] if path.exists() else {}
    document = {"environment": environment, "rows": {**rows, name: results}}
    path.write_text(json.dumps(document, indent=2) + "\n")
