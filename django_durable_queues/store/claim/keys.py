"""The stages that pick workflows from a partitioned queue, where keys take turns.

    keys        those with the oldest tickets
    allowed     how many each may start
    candidates  that many from the front of each key's line
    chosen      one from each key, then a second from each, until the worker is full

Each key's tickets are then replaced by one, or by none if only a later event can unblock it.
"""

from ..db import NOW, TICKET, WORKFLOW
from . import rates
from .line import LINE, MARKS, POOL, SPACE, WANTED, Pick, one_of

# Tickets to look at in one claim while those before have given nothing.
SWEEP = 200

SCOPE = "'=' || key"
OF_KEY = "queue = %(queue)s AND partition_key = {}.key"
SINCE = f"coalesce(to_timestamp(%(since)s), {NOW})"
LOOK = f"""CASE WHEN {WANTED} = 0 OR NOT EXISTS (SELECT FROM heads, room WHERE {SPACE} > 0) THEN 0
    WHEN %(since)s::float8 IS NULL THEN {WANTED} ELSE greatest({WANTED}, {SWEEP}) END"""

FRONT = f"""
    SELECT queue, name, rank FROM {LINE} AND partition_key = allowed.key AND {SPACE} > 0
    ORDER BY rank LIMIT least(slots, starts, {WANTED})"""
TURN = f"""
    (SELECT queue, name, rank, state FROM {WORKFLOW}
     WHERE holds_turn AND {OF_KEY.format("allowed")})
    UNION ALL
    (SELECT queue, name, rank, state FROM {LINE} AND partition_key = allowed.key
     ORDER BY rank LIMIT 1)
    LIMIT 1"""
FRONT_IN_ORDER = f"""
    SELECT queue, name, rank FROM ({TURN}) turn
    WHERE state = 'enqueued' AND {SPACE} > 0 AND least(slots, starts) > 0"""
TURN_IS_HELD = f"""(
    SELECT state <> 'enqueued' FROM {WORKFLOW} WHERE holds_turn AND {OF_KEY.format("served")})"""

NO_BUDGET = "SELECT NULL::bigint AS starts, NULL::timestamptz AS opens"


def pick_by_key(ordered: bool, rated: bool) -> Pick:
    before = f"""
oldest AS MATERIALIZED (
    SELECT id, key, due_at FROM {TICKET} WHERE queue = %(queue)s AND due_at <= {NOW}
    ORDER BY due_at, id LIMIT (SELECT {LOOK})
),
keys AS (SELECT key, min(due_at) AS due_at, min(id) AS ticket FROM oldest GROUP BY key),
allowed AS MATERIALIZED (
    SELECT keys.*, budget.*, greatest(0, %(partition_concurrency)s::int - (
        SELECT count(*) FROM {WORKFLOW} WHERE state = 'running' AND {OF_KEY.format("keys")})
    ) AS slots
    FROM keys,
        LATERAL ({rates.budget("partition_rate_limit", SCOPE) if rated else NO_BUDGET}) budget
),
candidates AS MATERIALIZED (
    SELECT key, due_at, ticket, front.*, {POOL} AS pool, {SPACE} AS space,
        row_number() OVER (PARTITION BY key ORDER BY rank) AS round
    FROM allowed, room, LATERAL ({FRONT_IN_ORDER if ordered else FRONT}) front
),
chosen AS MATERIALIZED (
    SELECT * FROM (
        SELECT *, row_number() OVER (PARTITION BY pool ORDER BY round, due_at, ticket)
        FROM candidates) _
    WHERE row_number <= space ORDER BY round, due_at, ticket LIMIT {WANTED}
),
picked AS MATERIALIZED (SELECT id, key FROM chosen, LATERAL ({one_of("chosen")}) locked)"""
    after = f""",
served AS MATERIALIZED (
    SELECT allowed.*, coalesce(counts.taken, 0) AS taken,
        key IN (SELECT key FROM candidates EXCEPT SELECT key FROM chosen) AS passed_over
    FROM allowed
    LEFT JOIN (SELECT key, count(*) AS taken FROM picked GROUP BY key) counts USING (key)
),
used AS (
    DELETE FROM {TICKET} WHERE id = ANY(ARRAY(
        SELECT each.id FROM allowed, LATERAL (
            SELECT id FROM {TICKET} WHERE key = allowed.key AND queue || '' = %(queue)s OFFSET 0
        ) each))
),
renewed AS (
    INSERT INTO {TICKET} (queue, key, due_at)
    SELECT %(queue)s, key, CASE WHEN passed_over THEN due_at ELSE coalesce(opens, {NOW}) END
    FROM served
    WHERE slots > taken AND {f"{TURN_IS_HELD} IS NOT true" if ordered else "true"} AND (
        SELECT true FROM {LINE} AND partition_key = served.key
        ORDER BY rank OFFSET served.taken LIMIT 1)
    ORDER BY due_at, ticket RETURNING due_at
)"""
    more = f"(SELECT count(*) = {LOOK} AND max(due_at) < {SINCE} FROM oldest) IS true"
    if not rated:
        return Pick(before, after, MARKS, more)
    # A key that has just used up its budget learns when that opens from the next claim.
    return Pick(
        before,
        f"{after}, key_recorded AS ({rates.record(SCOPE, 'served')})",
        MARKS,
        f"{more} OR EXISTS (SELECT FROM picked)",
        f"""least((SELECT min(due_at) FROM renewed WHERE due_at > {NOW}),
            (SELECT min(due_at) FROM {TICKET} WHERE queue = %(queue)s AND due_at > {NOW}))""",
    )
