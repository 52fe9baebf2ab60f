"""One read that tells a worker what there is to do, however many queues it serves."""

from collections.abc import Sequence
from typing import NamedTuple

from .sql import NOW, QUEUE, REQUEST, SCHEDULE, WORKER, WORKFLOW, Statement, any_of, to_json


class Survey(NamedTuple):
    registered: bool
    # The sum of all queues' versions, which changes with any change of limits.
    versions: int
    # Each [queue, name] that has enqueued workflows.
    lines: list[list[str]]
    # Seconds until the next delayed workflow is due.
    due_in: float
    # The kinds of request that are yet to be applied.
    requests: list[str]
    # The ids among those that this worker runs whose cancellation was asked for.
    cancelling: list[str]
    # Whether anything is running on the queues that were asked about.
    running: bool
    # The database's clock, in seconds since the epoch.
    now: float
    # Seconds until the next tick of a schedule, and until the next pause ends.
    tick_in: float
    resume_in: float

    @property
    def idle(self) -> bool:
        return not (self.running or self.requests or min(self.due_in, self.tick_in) <= 0)


SURVEY = f"""
WITH RECURSIVE lines AS (
    (SELECT queue, name FROM {WORKFLOW} WHERE state = 'enqueued' ORDER BY queue, name LIMIT 1)
    UNION ALL
    SELECT next.* FROM lines, LATERAL (
        (SELECT queue, name FROM {WORKFLOW}
         WHERE state = 'enqueued' AND queue = lines.queue AND name > lines.name
         ORDER BY name LIMIT 1)
        UNION ALL
        (SELECT queue, name FROM {WORKFLOW} WHERE state = 'enqueued' AND queue > lines.queue
         ORDER BY queue, name LIMIT 1)
        LIMIT 1) next
)
SELECT EXISTS (SELECT FROM {WORKER} WHERE id = %(worker)s),
    (SELECT sum(version)::bigint FROM {QUEUE}),
    (SELECT coalesce(json_agg(json_build_array(queue, name)), '[]') FROM lines),
    coalesce((SELECT extract(epoch FROM due_at - {NOW})::float8 FROM {WORKFLOW}
     WHERE state IN ('delayed', 'waiting') ORDER BY due_at, position LIMIT 1), 'Infinity'),
    ARRAY(SELECT kind FROM unnest(ARRAY['cancel', 'changed']) kinds(kind)
          WHERE (SELECT true FROM {REQUEST} WHERE kind = kinds.kind LIMIT 1)),
    ARRAY(SELECT id::text FROM {WORKFLOW} WHERE cancelling
          AND id = {any_of("running")}),
    EXISTS (SELECT FROM {WORKFLOW} WHERE state = 'running'
            AND queue = {any_of("queues", "text")}),
    extract(epoch FROM {NOW})::float8,
    coalesce((SELECT extract(epoch FROM next_at - {NOW})::float8 FROM {SCHEDULE}
     WHERE NOT declared OR (SELECT schedules FROM {WORKER} WHERE id = %(worker)s) ? name
     ORDER BY next_at LIMIT 1), 'Infinity'),
    coalesce((SELECT extract(epoch FROM min(paused_until) - {NOW})::float8 FROM {QUEUE}
     WHERE paused_until > {NOW}), 'Infinity')
"""


def survey(worker: str, running: list[str], queues: Sequence[str]) -> Statement:
    params = {"worker": worker, "running": to_json(running), "queues": to_json(queues)}
    return Statement(SURVEY, params)
