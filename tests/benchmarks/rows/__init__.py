"""The rows, by group. To add one, append a `Row` to its group's list."""

from tests.benchmarks.rows import durable, flow, queues

GROUPS = {"queues": queues.ROWS, "durable": durable.ROWS, "flow": flow.ROWS}
ROWS = {row.name: row for rows in GROUPS.values() for row in rows}
