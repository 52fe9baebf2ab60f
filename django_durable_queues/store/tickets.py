"""Tickets, which tell the claim of a partitioned queue what keys to look at.

Whatever may let a key's workflow start adds one in the same transaction.
"""

from . import db
from .sql import TICKET, WORKFLOW


def issue(rows: str) -> str:
    """SQL that adds a ticket for each key among `rows`: a queue, partition_key and rank each."""
    return f"""
    INSERT INTO {TICKET} (queue, key) SELECT queue, partition_key FROM {rows}
    WHERE partition_key IS NOT NULL GROUP BY 1, 2 ORDER BY min(rank)"""


ENQUEUED = f"{WORKFLOW} WHERE state = 'enqueued' AND queue = %(queue)s"
HOLDER = f"{WORKFLOW} WHERE holds_turn AND queue = %(queue)s"

# A workflow that holds the queue's turn takes it along, in any state, so that its line stays in
# order. Others that are not enqueued are adopted once they are.
ADOPT = f"""
WITH enqueued AS (
    SELECT id FROM {ENQUEUED} AND partition_key IS NULL
    ORDER BY name, rank FOR NO KEY UPDATE SKIP LOCKED
),
holder AS (SELECT id FROM {HOLDER} AND partition_key IS NULL FOR NO KEY UPDATE SKIP LOCKED),
adopted AS (
    UPDATE {WORKFLOW} SET partition_key = '',
        holds_turn = holds_turn AND NOT EXISTS (SELECT FROM {HOLDER} AND partition_key = '')
    WHERE id = ANY(ARRAY(TABLE enqueued UNION TABLE holder))
    RETURNING queue, partition_key, rank
) {issue("adopted")} RETURNING true
"""


def reissue(queue: str) -> None:
    """Look at every key again, because the limits on keys have changed."""
    db.execute(issue(f"(SELECT * FROM {ENQUEUED}) line"), {"queue": queue})
    adopt(queue)


def adopt(queue: str) -> bool:
    """Put the workflows that older code enqueued without a key under the empty one."""
    return bool(db.execute(ADOPT, {"queue": queue}))
