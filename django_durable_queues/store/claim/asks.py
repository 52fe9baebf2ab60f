"""What a worker asks of a queue, and what a claim answers."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from ...limits import Limits
from ..sql import Row

# The rank of each workflow name's first row in a line.
Marks = dict[str, int]


@dataclass(slots=True)
class Ask:
    queue: str
    limits: Limits
    version: int
    threads: int
    coroutines: int
    total: int
    # What the last claim found. Starting there skips the dead index entries.
    marks: Marks | None = None
    # When the claims began that have since gone through tickets and found nothing.
    since: float | None = None


class Claimed(NamedTuple):
    id: str
    claim: int
    name: str
    queue: str
    arguments: str
    attempt: int
    retries_used: int
    crashes: int
    timeout: float | None
    context: str | None
    cancelled: bool


class Answer(NamedTuple):
    claimed: list[Claimed]
    # How many the queue's own limits let start before this claim.
    room: int
    marks: Marks | None
    # Whether another claim may find more, though this one came short.
    more: bool = False
    # Seconds until a rate limit lets more start.
    again_in: float | None = None
    # The database's clock.
    now: float | None = None


def read(rows: list[Row]) -> Answer | None:
    """The answer to a claim, or None if the worker must first catch up with a change."""
    if not rows:
        return None
    return Answer(list(map(Claimed._make, rows[1:])), *json.loads(rows[0][0]))
