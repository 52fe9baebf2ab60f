"""Rows of the other groups through PgBouncer in transaction mode, against a direct connection."""

from dataclasses import replace

from tests.benchmarks.contestants import OURS
from tests.benchmarks.rows import durable, flow, queues
from tests.benchmarks.rows.row import AtLeast, AtMost

PREFIX = "pgbouncer-"
NAMES = [
    *("noop-def", "noop-async", "orm", "serial", "limited", "latency"),
    *("enqueue-single", "enqueue-bulk", "keys-1000", "steps-def", "steps-sequence", "steps-atomic"),
]
SHARE = 0.7


def is_pooled(row, entry):
    return row.name.startswith(PREFIX) and entry.label == OURS


def pooled(row):
    return replace(
        row,
        name=PREFIX + row.name,
        title=f"through PgBouncer against a direct connection: {row.title}",
        sizes={OURS: row.sizes[OURS]},
        baseline=row.sizes[OURS],
        targets={
            unit: AtLeast(SHARE) if isinstance(target, AtLeast) else AtMost(round(1 / SHARE, 2))
            for unit, target in row.targets.items()
        },
    )


ROWS = [pooled(row) for row in [*queues.ROWS, *flow.ROWS, *durable.ROWS] if row.name in NAMES]
