"""Adding workflows."""

import os
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from . import db, matching, tickets
from .sql import NEXT_POSITION, NOW, WORKFLOW, Statement, to_json
from .wake import SURVEY, execute_and_wake, wake

# A new workflow's name and queue, and whichever other COLUMNS and TIMES were given. JSON data.
Options = dict[str, Any]

MAX_BATCH_ROWS = 10_000

COLUMNS = {
    "id": "uuid",
    "arguments": "text",
    "name": "text",
    "queue": "text",
    "priority": "smallint",
    "partition_key": "text",
    "idempotency_key": "text",
    "dedup_key": "text",
    "timeout": "float8",
    "labels": "jsonb",
    "hooks": "jsonb",
    "context": "text",
    "parent_id": "uuid",
    "relation": "text",
}
TIMES = {
    "run_at": "timestamptz",
    "run_in": "float8",
    "expires_at": "timestamptz",
    "expires_in": "float8",
}
TYPES = COLUMNS | TIMES
KEYS = {"idempotency_key", "dedup_key"}
JSON = {name for name, kind in TYPES.items() if kind == "jsonb"}
# These never hold a line break, so a batch of them goes as lines, which need no escaping.
LINES = ("id", "arguments")


def new_ids(count: int) -> list[str]:
    """Version 7 UUIDs: the time keeps the primary key compact, and 72 bits are random."""
    now = f"{time.time_ns() // 1_000_000:012x}"
    start = f"{now[:8]}-{now[8:]}-7"
    noise = os.urandom(9 * count).hex()
    # Sorted, so that workflows which run together are neighbours in the primary key.
    return sorted(
        f"{start}{noise[i : i + 3]}-8{noise[i + 3 : i + 6]}-{noise[i + 6 : i + 18]}"
        for i in range(0, 18 * count, 18)
    )


def moment_options(prefix: str, moment: float | datetime) -> Options:
    """A time as `<prefix>_at`, or seconds from the database's now as `<prefix>_in`."""
    at, seconds = (moment.isoformat(), None) if isinstance(moment, datetime) else (None, moment)
    return {f"{prefix}_at": at, f"{prefix}_in": seconds}


def insert(options: Sequence[Options], arguments: Sequence[str]) -> list[tuple[str, bool]]:
    """Add all the workflows, in order, or none. Return each id, and whether it is a new one."""
    ids = new_ids(len(options))
    if len(ids) == 1 or len(batches := list(_batches(arguments))) == 1:
        matches = _add(ids, options, arguments)
    else:
        matches = {}
        with db.atomic():
            for batch in batches:
                matches |= _add(ids[batch], options[batch], arguments[batch])
    return [(matches.get(id, id), id not in matches) for id in ids]


def _batches(arguments: Sequence[str]) -> Iterator[slice]:
    start = 0
    while start < len(arguments):
        size = MAX_BATCH_ROWS
        while size > 1 and sum(map(len, arguments[start : start + size])) > db.MAX_BATCH_BYTES:
            size //= 2
        yield slice(start, start := start + size)


def _add(
    ids: Sequence[str], options: Sequence[Options], arguments: Sequence[str]
) -> dict[str, str]:
    """Map the id of each workflow that was not added to the id of the one that its key matched."""
    distinct = options[:1] if options.count(options[0]) == len(options) else options
    hints = {SURVEY if "run_at" in each else each["queue"] for each in distinct}
    if all(map(KEYS.isdisjoint, distinct)):
        execute_and_wake(_inserting(ids, distinct, arguments), hints)
        return {}
    pending = {new.id: new for new in map(matching.New, ids, options, arguments, strict=True)}
    # The unique index knows only the present name.
    matches = matching.find([new for new in pending.values() if "aliases" in new.options])
    # A match may start or be pruned between the statements, and then the row is added after all.
    while pending := {id: new for id, new in pending.items() if id not in matches}:
        statement = _inserting(*zip(*pending.values(), strict=True))
        for (added,) in db.execute(*statement, prepare=True):
            del pending[added]
        matches |= matching.find(list(pending.values()))
    # Only now, since a debounce moves its match's due time.
    wake(hints)
    return matches


def _inserting(
    ids: Sequence[str], options: Sequence[Options], arguments: Sequence[str]
) -> Statement:
    """`options` has one entry for each row, or one for all."""
    same: Options = options[0] if len(options) == 1 else {}
    if len(ids) == 1:
        same, varying = {**same, "id": ids[0], "arguments": arguments[0]}, {}
    else:
        varying = {"id": "\n".join(ids), "arguments": "\n".join(arguments)}
        for name in TYPES.keys() & {name for each in options for name in each} - same.keys():
            varying[name] = to_json([each.get(name) for each in options])
    params = same | varying
    for name in same.keys() & JSON:
        params[name] = to_json(same[name])
    return Statement(_sql(tuple(same), tuple(sorted(varying))), params)


@lru_cache(maxsize=256)
def _sql(same: tuple[str, ...], varying: tuple[str, ...]) -> str:
    """A statement with only the columns that are used: one value each, or one for each row."""
    given = {name: f"%({name})s::{TYPES[name]}" for name in same if name in TYPES}
    given |= {name: f"{name}::{TYPES[name]}" for name in varying}
    values = {name: given[name] for name in COLUMNS if name in given}
    if "priority" in varying:
        values["priority"] = f"coalesce({given['priority']}, 0)"

    def moment(prefix: str) -> str:
        return (
            f"coalesce({given[f'{prefix}_at']}, {NOW} + {given[f'{prefix}_in']} * interval '1 s')"
        )

    values |= {"due_at": NOW, "state": "'enqueued'"}
    if "run_at" in given:
        values["due_at"] = f"greatest({moment('run')}, {NOW})"
        values["state"] = f"CASE WHEN {moment('run')} > {NOW} THEN 'delayed' ELSE 'enqueued' END"
    if "expires_at" in given:
        values["expires_at"] = moment("expires")

    keys = sorted(KEYS & given.keys())
    arrays = ", ".join(
        f"string_to_table(%({name})s, chr(10))"
        if name in LINES
        else f"json_array_elements_text(%({name})s)"
        for name in varying
    )
    source = f"ROWS FROM ({arrays}) new({', '.join(varying)})"
    if keys and varying:
        # Keys are taken in one order, so two callers cannot deadlock. Positions are drawn first.
        values["position"] = "place"
        order = ", ".join(given[name] for name in ("name", *keys))
        source = f"(SELECT *, {NEXT_POSITION} AS place FROM {source} OFFSET 0) new"
        source += f" ORDER BY {order}, place"
    sql = f"INSERT INTO {WORKFLOW} ({', '.join(values)}) SELECT {', '.join(values.values())}"
    sql += f" FROM {source}" * bool(varying) + " ON CONFLICT DO NOTHING" * bool(keys)
    if "partition_key" in given:
        return f"""
        WITH added AS ({sql} RETURNING id, queue, partition_key, rank),
        tickets AS ({tickets.issue("added")})
        SELECT id::text FROM added LIMIT {"ALL" if keys else 0}"""
    return sql + " RETURNING id::text" * bool(keys)
