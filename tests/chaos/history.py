"""The records of a run and the rows that it left, arranged for the checker."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django_durable_queues import arguments, values
from tests.chaos import records
from tests.chaos.world import WORKFLOWS

# How soon a process that wakes after its lease must have stopped itself.
AT_ONCE = 1.0

ROWS = f"""
SELECT arguments, result, id::text, substring(name FROM '[^.]*$'), queue, partition_key, state,
    claim, array_remove(ARRAY[extract(epoch FROM first_started_at)::float8,
                              extract(epoch FROM started_at)::float8], NULL),
    CASE state WHEN 'failed' THEN (
        SELECT error_type || ': ' || message FROM durable_queues_failure
        WHERE workflow_id = w.id ORDER BY id DESC LIMIT 1) END
FROM {WORKFLOWS} w"""


class Row(NamedTuple):
    label: str
    result: object
    id: str
    name: str
    queue: str
    key: str | None
    state: str
    claim: int
    # Its first and last claims, on the database's clock.
    claimed_at: list[float]
    error: str | None


class Span(NamedTuple):
    """A time in which a body was certainly executing."""

    start: float
    end: float
    label: str
    pid: int


def _row(encoded, result, *rest):
    label = arguments.decode(encoded)[0][0]
    label = str(int(label.timestamp())) if isinstance(label, datetime) else label
    return Row(label, result and values.decode(result), *rest)


@dataclass
class History:
    records: list[records.Record]
    rows: list[Row]
    ledger: list[tuple[str, str]]
    logs: str

    @classmethod
    def read(cls, world):
        return cls(
            records.read(world.directory / "records"),
            [_row(*row) for row in world.sql(ROWS)],
            world.sql("TABLE ledger"),
            "".join(path.read_text() for path in sorted(world.directory.glob("*.log"))),
        )

    @cached_property
    def events(self):
        events = defaultdict(list)
        for record in self.records:
            events[record.event].append(record)
        return events

    @cached_property
    def by_label(self):
        return {row.label: row for row in self.rows}

    @cached_property
    def hosts(self):
        return {record.pid: record.label for record in self.events["born"]}

    @cached_property
    def spans(self):
        last = {record.pid: record.time for record in self.records}
        # The one exception to limits and order: a frozen host may wake inside a body.
        until = defaultdict(lambda: math.inf)
        for thaw in self.events["thawed"]:
            for born in self.events["born"]:
                if born.detail == thaw.label and last[born.pid] < thaw.time + AT_ONCE:
                    until[born.pid] = min(until[born.pid], float(thaw.detail))
        ends = {(end.pid, end.label, end.detail): end.time for end in self.events["end"]}
        return [
            Span(at, min(ends.get((pid, label, claim), last[pid]), until[pid]), label, pid)
            for at, pid, _, label, claim in self.events["start"]
            if at < until[pid]
        ]
