"""Cancelling: a request in the caller's transaction, applied once that has committed."""

from collections.abc import Collection
from typing import NamedTuple

from . import db
from .finish import Outcome, cancelling_unstarted, finish
from .planner import by_index
from .sql import ENDED, REQUEST, WORKFLOW, Statement, any_of, to_json
from .wake import SURVEY, execute_and_wake, wake

BATCH = 1000
BATCHES_AT_ONCE = 10

# A failed workflow that halts its line is cancelled to let the line go on.
CANCELLABLE = f"({WORKFLOW}.state NOT IN {ENDED} OR {WORKFLOW}.holds_turn)"

AT_ONCE = cancelling_unstarted("id = %(id)s")

ASK = f"""
INSERT INTO {REQUEST} (workflow_id, kind, children)
SELECT id, 'cancel', %(children)s::bool FROM {WORKFLOW}
WHERE id = {any_of("ids")} AND {CANCELLABLE}
RETURNING workflow_id::text
"""


def _locking(among: str, skip: str) -> str:
    """The requests that can be applied now: their workflows could be locked, or are gone."""
    return f"""
    WITH asked AS MATERIALIZED (
        SELECT id, workflow_id, children FROM {REQUEST} WHERE kind = 'cancel' {among}
        ORDER BY workflow_id LIMIT {BATCH} FOR UPDATE {skip})
    SELECT asked.id, workflow_id::text, children, locked.* FROM asked LEFT JOIN LATERAL (
        SELECT state, claim, worker_id IS NOT NULL, {CANCELLABLE} FROM {WORKFLOW}
        WHERE id = asked.workflow_id FOR NO KEY UPDATE {skip}) locked ON true
    WHERE state IS NOT NULL OR (SELECT id FROM {WORKFLOW} WHERE id = asked.workflow_id) IS NULL"""


# Each unfinished child passes it on in turn, under its own lock, so that none misses a new child.
# A running body keeps its slot until it stops. Its outcome then becomes `cancelled`.
APPLY = f"""
WITH RECURSIVE family AS (
    SELECT id, true AS through FROM {WORKFLOW} WHERE id = {any_of("parents")}
    UNION ALL
    SELECT child.* FROM family, LATERAL (
        SELECT id, state IN {ENDED} FROM {WORKFLOW}
        WHERE parent_id = family.id AND relation = 'child' OFFSET 0) child
    WHERE through
),
passed_down AS (
    INSERT INTO {REQUEST} (workflow_id, kind, children)
    SELECT id, 'cancel', true FROM family WHERE NOT through RETURNING id
),
marked AS (UPDATE {WORKFLOW} SET cancelling = true WHERE id = {any_of("running")}),
done AS (DELETE FROM {REQUEST} WHERE id = {any_of("requests", "bigint")})
SELECT count(*) FROM passed_down
"""


class Asked(NamedTuple):
    request: int
    id: str
    children: bool
    state: str | None
    claim: int
    running: bool
    cancellable: bool


class Applied(NamedTuple):
    requests: int = 0
    passed_down: int = 0


def cancel(ids: Collection[str], children: bool = True) -> int:
    """Cancel the workflows among these that have not ended, and return how many there are."""
    if db.connection().get_autocommit():
        # Several must share a commit, or a parent could hear of its child's end before its own.
        if len(ids) == 1 and execute_and_wake(Statement(AT_ONCE, {"id": min(ids)}), [SURVEY]):
            return 1
        # With no caller's transaction to wait for, asking and applying share one commit.
        with by_index():
            found = request(ids, children)
            applied = _apply(found)
        db.after_commit(lambda: _apply_rest(len(found), applied))
    elif found := request(ids, children):
        db.after_commit(lambda: _apply_rest(len(found), _apply_alone(found)))
    if found:
        wake([SURVEY])
    return len(found)


def request(ids: Collection[str], children: bool = True) -> list[str]:
    """Add a request for each that can be cancelled, and return those. This locks no row."""
    params = {"ids": to_json([*ids]), "children": bool(children)}
    return [id for (id,) in db.execute(ASK, params, prepare=True)]


def _apply_rest(requested: int, applied: Applied) -> None:
    """Apply what was passed down or found locked. Workers finish what is too many."""
    if applied.requests == requested and not applied.passed_down:
        return
    for _ in range(BATCHES_AT_ONCE):
        if not apply_cancels():
            break


def apply_cancels(ids: Collection[str] | None = None, wait: bool = False) -> int:
    """Apply a batch of requests. Unless told to wait, leave locked rows for a later call."""
    return _apply_alone(ids, wait).requests


def _apply_alone(ids: Collection[str] | None, wait: bool = False) -> Applied:
    with by_index():
        return _apply(ids, wait)


def _apply(ids: Collection[str] | None, wait: bool = False) -> Applied:
    among = "" if ids is None else f"AND workflow_id = {any_of('ids')}"
    lock = _locking(among, "" if wait else "SKIP LOCKED")
    rows = db.execute(lock, {"ids": to_json([*(ids or ())])}, prepare=True)
    if not (asked := [Asked(*row) for row in rows]):
        return Applied()
    # A worker that claims a workflow with such a request ends it, and leaves this to be done.
    parents = [a.id for a in asked if a.children and (a.cancellable or a.state == "cancelled")]
    params = {
        "parents": to_json(parents),
        "running": to_json([a.id for a in asked if a.running]),
        "requests": to_json([a.request for a in asked]),
    }
    [(passed_down,)] = db.execute(APPLY, params, prepare=True)
    idle: list[Outcome] = [
        {"id": a.id, "claim": a.claim, "state": "cancelled"}
        for a in asked
        if a.cancellable and not a.running
    ]
    if idle:
        db.execute(*finish(None, idle), prepare=True)
    wake([SURVEY])
    return Applied(len(asked), passed_down)
