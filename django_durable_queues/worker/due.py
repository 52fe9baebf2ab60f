"""Doing what a survey has found to be due, apart from claiming."""

from collections.abc import Collection
from typing import NamedTuple

from ..store import schedules, waits
from ..store.cancel import apply_cancels
from ..store.connections.link import Channel
from ..store.promote import promote
from ..store.survey import Survey


class Done(NamedTuple):
    # The queues whose lines workflows have joined.
    queues: list[str]
    # False if all that was due is locked by a caller, perhaps for minutes.
    progressed: bool


def do_due(link: Channel, found: Survey, declared_schedules: Collection[str]) -> Done:
    cancelled = "cancel" in found.requests and apply_cancels()
    changed = "changed" in found.requests
    queues = end_waits(link) if changed else []
    if found.due_in <= 0:
        queues += [queue for (queue,) in link.run([promote()])[0]]
    if found.tick_in <= 0:
        schedules.fire(declared_schedules)
    return Done(queues, bool(cancelled or changed or queues))


def end_waits(link: Channel) -> list[str]:
    """Put the workflows whose wait is over in line, and return their queues."""
    return [queue for (queue,) in link.run(waits.resolve())[-1]]
