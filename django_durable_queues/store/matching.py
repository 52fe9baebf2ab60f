"""Finding the earlier workflow that an enqueue's key matches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import db, tickets
from .sql import NOW, REQUEST, UNSTARTED, WORKFLOW, to_json


class New(NamedTuple):
    id: str
    options: dict[str, Any]
    arguments: str


ASKED = "json_to_recordset(%(keys)s) new(id text, names text[], key text)"

IDEMPOTENT = f"""
SELECT new.id, old.id::text FROM {ASKED}, LATERAL (
    SELECT id FROM {WORKFLOW} WHERE name = ANY(names) AND idempotency_key = new.key LIMIT 1) old
"""

SAME_KEY = f"{WORKFLOW} old WHERE name = ANY(names) AND dedup_key = new.key AND {UNSTARTED}"
# One that is as good as cancelled would swallow the new call, so it gives up its key instead.
DOOMED = f"""(coalesce(expires_at <= {NOW}, false) OR EXISTS (
    SELECT FROM {REQUEST} WHERE kind = 'cancel' AND workflow_id = old.id OFFSET 0))"""

# The lock keeps the match from starting before the caller's own data has committed. A doomed one
# is not locked: two callers that shared its lock could not go on to change it.
DUPLICATE = f"""
SELECT new.id, old.id::text FROM {ASKED}, LATERAL (
    SELECT id FROM {SAME_KEY} AND NOT {DOOMED} LIMIT 1 FOR {{lock}}) old
"""

RELEASE_KEYS = f"""
UPDATE {WORKFLOW} SET dedup_key = NULL WHERE id = ANY(ARRAY(
    SELECT old.id FROM {ASKED}, LATERAL (SELECT id FROM {SAME_KEY} AND {DOOMED} LIMIT 1) old))
"""

DEBOUNCE = f"""
WITH debounced AS (
    UPDATE {WORKFLOW} SET state = 'delayed', arguments = %(arguments)s, context = %(context)s,
        due_at = {NOW} + %(run_in)s * interval '1 s',
        expires_at = coalesce(
            %(expires_at)s::timestamptz, {NOW} + %(expires_in)s::float8 * interval '1 s')
    WHERE id = %(id)s RETURNING queue, partition_key, rank
) {tickets.issue("debounced")}
"""


def find(rows: Sequence[New]) -> dict[str, str]:
    """Map the id of each row that has a match to the match's id, and debounce that if asked."""
    matches: dict[str, str] = {}
    if keyed := [new for new in rows if "idempotency_key" in new.options]:
        matches |= dict(db.execute(IDEMPOTENT, _keys(keyed, "idempotency_key")))
    if keyed := [new for new in rows if "dedup_key" in new.options]:
        with db.atomic():
            matches |= _duplicates(keyed)
    return matches


def _keys(rows: Sequence[New], option: str) -> dict[str, str]:
    keys = [
        {"id": id, "names": [given["name"], *given.get("aliases", ())], "key": given[option]}
        for id, given, _ in sorted(rows, key=lambda new: (new.options["name"], new.options[option]))
    ]
    return {"keys": to_json(keys)}


def _duplicates(rows: Sequence[New]) -> dict[str, str]:
    debounced = [new for new in rows if new.options.get("debounce")]
    sql = DUPLICATE.format(lock="NO KEY UPDATE" if debounced else "SHARE")
    matches: dict[str, str] = dict(db.execute(sql, _keys(rows, "dedup_key")))
    if unmatched := [new for new in rows if new.id not in matches]:
        db.execute(RELEASE_KEYS, _keys(unmatched, "dedup_key"))
    for old, last in {matches[new.id]: new for new in debounced if new.id in matches}.items():
        params = dict.fromkeys(["context", "expires_at", "expires_in"]) | last.options
        db.execute(DEBOUNCE, {**params, "id": old, "arguments": last.arguments})
    return matches
