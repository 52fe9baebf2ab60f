"""The stages of a rate limit, for a whole queue or for one key.

Each claim adds a row to a ledger, with a running total. The starts in a window are then the
difference between the last row and the first one inside it, however many lie between.
"""

import json
from functools import lru_cache

from ...limits import Rate
from ..sql import NOW, START

# Whose ledger a row is in: the queue's own, or that of the `key` in scope.
QUEUE_SCOPE = "''"
KEY_SCOPE = "'=' || key"


@lru_cache(maxsize=1024)
def windows(rates: tuple[Rate, ...]) -> str:
    """Each window is held a little longer, since bodies begin a varying time after their claim."""
    return json.dumps([{"size": r.limit, "per": r.per + min(r.per / 40, 0.1)} for r in rates])


def budget(limit: str, scope: str) -> str:
    """One row: how many `starts` the windows allow now, and if none, when one `opens`.

    Its other columns are what `record` needs. `at` never goes back, even if the clock does.
    """
    ledger = f"{START} WHERE queue = %(queue)s AND scope = {scope}"
    return f"""
    SELECT greatest(min(size - used), 0) AS starts,
        max(first.at + span) FILTER (WHERE used >= size) AS opens,
        coalesce(max(last.total), 0) AS total, max(span) AS span,
        greatest(max(last.at) + interval '1 microsecond', {NOW}) AS at
    FROM (
        SELECT size, per * interval '1 s' AS span
        FROM json_to_recordset(%({limit})s) rates(size int, per float8)
    ) windows
    LEFT JOIN (
        SELECT at, total_before + count AS total FROM {ledger} ORDER BY at DESC LIMIT 1
    ) last ON true
    LEFT JOIN LATERAL (
        SELECT at, total_before FROM {ledger} AND at > {NOW} - span ORDER BY at LIMIT 1
    ) first ON true,
    LATERAL (SELECT coalesce(last.total - first.total_before, 0) AS used) difference"""


def record(scope: str, rows: str) -> str:
    """Add to the ledger. Each of `rows` is a budget with the number that were `taken` from it."""
    return f"""
    INSERT INTO {START} (queue, scope, at, total_before, count, expires_at)
    SELECT %(queue)s, {scope}, at, total, taken, at + span FROM {rows} WHERE taken > 0"""


BUDGET = f"budget AS MATERIALIZED ({budget('rate_limit', QUEUE_SCOPE)})"
FREE = "(SELECT starts FROM budget)"
OPENS = "(SELECT opens FROM budget)"
RECORD = f"recorded AS ({record(QUEUE_SCOPE, 'budget, (SELECT count(*) FROM claimed) _(taken)')})"
