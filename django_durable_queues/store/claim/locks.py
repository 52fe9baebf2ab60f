"""The locks that a worker's transaction begins with, in the order that all writers take them."""

from collections.abc import Sequence

from ..sql import QUEUE, WORKER, Statement, any_of, to_json
from .asks import Ask

# Whoever locks the worker's row for update knows that none of its transactions is in flight.
LOCK_WORKER = f"SELECT FROM {WORKER} WHERE id = %(worker)s FOR KEY SHARE"
LOCK_QUEUES = f"""
SELECT FROM {QUEUE}
WHERE name = {any_of("queues", "text")} AND EXISTS ({LOCK_WORKER})
ORDER BY name FOR NO KEY UPDATE"""


def locks(worker: str, asks: Sequence[Ask]) -> Statement:
    if locked := [ask.queue for ask in asks if ask.limits.locked]:
        return Statement(LOCK_QUEUES, {"worker": worker, "queues": to_json(locked)})
    return Statement(LOCK_WORKER, {"worker": worker})
