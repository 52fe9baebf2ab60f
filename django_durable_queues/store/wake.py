"""Hints that save workers the wait for their next poll. Nothing depends on one arriving."""

import time
from collections.abc import Collection
from functools import partial

from . import db
from .sql import Row, Statement, to_json

CHANNEL = "durable_queues"
# The hint for news other than ready work: a cancel, a new due time, changed limits.
SURVEY = ""
# The hint that a wait may have ended. No queue can have this name.
CHANGED = " "
# A notifying commit takes a cluster-wide lock, so a process sends each hint at most once in this
# many seconds, and a woken worker looks again when they have passed.
WINDOW = 0.005

NOTIFY = f"SELECT pg_notify('{CHANNEL}', json_array_elements_text(%(hints)s::json))"

_last_sent: dict[str, float] = {}


def wake(hints: Collection[str]) -> None:
    """Send hints, which are queue names or the above, once the open transaction has committed."""

    def send() -> None:
        if statement := _notify(hints):
            db.execute(*statement, prepare=True)

    if hints:
        db.after_commit(send)


def execute_and_wake(statement: Statement, hints: Collection[str]) -> list[Row]:
    """As a prepared `execute` and then `wake`, but in one round trip where that can be done."""
    rows = db.execute(*statement, prepare=True, then=partial(_notify, hints))
    # If the hints went along, none is due now.
    if _due(hints) or db.in_transaction():
        wake(hints)
    return rows


def _due(hints: Collection[str]) -> list[str]:
    before = time.monotonic() - WINDOW
    return [hint for hint in hints if _last_sent.get(hint, before) <= before]


def _notify(hints: Collection[str]) -> Statement | None:
    if not (due := _due(hints)):
        return None
    _last_sent.update(dict.fromkeys(due, time.monotonic()))
    return Statement(NOTIFY, {"hints": to_json(due)})
