"""Rows of the other groups through PgBouncer in transaction mode, against a direct connection."""

from tests.benchmarks.rows import durable, flow, queues

NAMES = [
    *("noop-def", "noop-async", "orm", "serial", "limited", "latency"),
    *("enqueue-single", "enqueue-bulk", "keys-1000", "steps-def", "steps-sequence", "steps-atomic"),
]

ROWS = [
    row.against_itself("pgbouncer", "through PgBouncer against direct", 0.7, pooled=True)
    for row in [*queues.ROWS, *flow.ROWS, *durable.ROWS]
    if row.name in NAMES
]
