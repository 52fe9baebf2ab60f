"""The stages that pick workflows from a partitioned queue, where keys take turns.

    oldest      the tickets that have waited longest
    keys        their keys
    allowed     how many each key may start
    candidates  that many from the front of each key's line
    chosen      one from each key, then a second from each, until the worker is full
    picked      those of them that nobody has locked

After the claim, each key's tickets are `used` up. One is `renewed` if the key could start more,
and none if only an event that brings its own ticket can unblock the key.
"""

from ..sql import NOW, TICKET, WORKFLOW
from . import rates
from .line import LINE, MARKS, POOL, SPACE, WANTED, Pick, one_of

# Tickets to look at in one claim while those before have given nothing.
SWEEP = 200
# How far into one key's line a claim looks past workflows that this worker cannot start.
LOOK_AHEAD = 500

LOOK = f"""CASE
    WHEN {WANTED} = 0 OR NOT EXISTS (SELECT FROM heads, room WHERE {SPACE} > 0) THEN 0
    WHEN %(since)s::float8 IS NULL THEN {WANTED}
    ELSE greatest({WANTED}, {SWEEP}) END"""

KEYS = f"""
oldest AS MATERIALIZED (
    SELECT id, key, due_at FROM {TICKET} WHERE queue = %(queue)s AND due_at <= {NOW}
    ORDER BY due_at, id LIMIT (SELECT {LOOK})
),
keys AS (SELECT key, min(due_at) AS due_at, min(id) AS ticket FROM oldest GROUP BY key)"""

# These read the `key` that is in scope.
OF_KEY = "queue = %(queue)s AND partition_key = key"
KEY_LINE = f"{LINE} AND partition_key = key"
SLOTS = f"""greatest(0, %(partition_concurrency)s::int - (
    SELECT count(*) FROM {WORKFLOW} WHERE state = 'running' AND {OF_KEY}))"""
TURN = f"""
    (SELECT id, queue, name, rank, state FROM {WORKFLOW} WHERE holds_turn AND {OF_KEY})
    UNION ALL
    (SELECT id, queue, name, rank, state FROM {KEY_LINE} ORDER BY rank LIMIT 1)
    LIMIT 1"""
TURN_IS_FREE = f"""(
    SELECT state <> 'enqueued' FROM {WORKFLOW} WHERE holds_turn AND {OF_KEY}) IS NOT true"""

BUDGET = rates.budget("partition_rate_limit", rates.KEY_SCOPE)
NO_BUDGET = "SELECT NULL::bigint AS starts, NULL::timestamptz AS opens"
ALLOWED = f"""
allowed AS MATERIALIZED (
    SELECT keys.*, budget.*, {SLOTS} AS slots FROM keys, LATERAL ({{budget}}) budget
)"""

FRONT = f"""
    SELECT * FROM (
        SELECT queue, name, rank FROM {KEY_LINE} ORDER BY rank LIMIT {WANTED} + {LOOK_AHEAD}
    ) near WHERE {SPACE} > 0 ORDER BY rank LIMIT least(slots, starts, {WANTED})"""
FRONT_IN_ORDER = f"""
    SELECT queue, name, rank FROM ({TURN}) turn
    WHERE state = 'enqueued' AND {SPACE} > 0 AND least(slots, starts) > 0"""
# `known` is cut down to the names in line, or each row would decompress all of the worker's.
CANDIDATES = f"""
in_line AS MATERIALIZED (SELECT jsonb_object_agg(name, known -> name) AS known FROM heads, room),
candidates AS MATERIALIZED (
    SELECT key, due_at, ticket, front.*, {POOL} AS pool, {SPACE} AS space,
        row_number() OVER (PARTITION BY key ORDER BY rank) AS round
    FROM allowed, in_line, LATERAL ({{front}}) front
)"""

CHOSEN = f"""
chosen AS MATERIALIZED (
    SELECT * FROM (
        SELECT *, row_number() OVER (PARTITION BY pool ORDER BY round, due_at, ticket) AS place
        FROM candidates
    ) numbered WHERE place <= space ORDER BY round, due_at, ticket LIMIT {WANTED}
)"""

SERVED = """
served AS MATERIALIZED (
    SELECT allowed.*, coalesce(counts.taken, 0) AS taken,
        key IN (SELECT key FROM candidates EXCEPT SELECT key FROM chosen) AS passed_over
    FROM allowed
    LEFT JOIN (SELECT key, count(*) AS taken FROM picked GROUP BY key) counts USING (key)
)"""

# `queue || ''` keeps the planner from the index by queue, which holds every key's tickets.
USED = f"""
used AS (
    DELETE FROM {TICKET} WHERE id = ANY(ARRAY(
        SELECT each.id FROM allowed, LATERAL (
            SELECT id FROM {TICKET} WHERE key = allowed.key AND queue || '' = %(queue)s OFFSET 0
        ) each))
)"""

# A key that the worker had no room for keeps its place, and the others go to the back.
RENEWED = f"""
renewed AS (
    INSERT INTO {TICKET} (queue, key, due_at)
    SELECT %(queue)s, key, CASE WHEN passed_over THEN due_at ELSE coalesce(opens, {NOW}) END
    FROM served
    WHERE slots > taken AND {{turn_is_free}}
      AND (SELECT true FROM {KEY_LINE} ORDER BY rank OFFSET served.taken LIMIT 1)
    ORDER BY due_at, ticket RETURNING due_at
)"""

# Another claim may find more if there are keys that have had no chance since the sweep began,
# or if a pool has filled up and so no longer hides what stands behind its candidates.
SINCE = f"coalesce(to_timestamp(%(since)s), {NOW})"
MORE = f"""(SELECT count(*) = {LOOK} AND max(due_at) < {SINCE} FROM oldest) IS true
    OR EXISTS (SELECT FROM served WHERE passed_over AND due_at < {SINCE})
    OR EXISTS (SELECT FROM picked) AND EXISTS (SELECT FROM candidates OFFSET (
        SELECT count(*) FROM chosen))"""
# Not min() of the table, which reads every ticket if the statistics say that there are few.
NEXT_TICKET = f"""least(
    (SELECT min(due_at) FROM renewed WHERE due_at > {NOW}),
    (SELECT due_at FROM {TICKET} WHERE queue = %(queue)s AND due_at > {NOW}
     ORDER BY due_at, id LIMIT 1))"""


def pick_by_key(ordered: bool, rated: bool) -> Pick:
    before = [
        KEYS,
        ALLOWED.format(budget=BUDGET if rated else NO_BUDGET),
        CANDIDATES.format(front=FRONT_IN_ORDER if ordered else FRONT),
        CHOSEN,
        f"picked AS MATERIALIZED (SELECT id, key FROM chosen, LATERAL ({one_of('chosen')}) locked)",
    ]
    after = ["", SERVED, USED, RENEWED.format(turn_is_free=TURN_IS_FREE if ordered else "true")]
    if not rated:
        return Pick(",".join(before), ",".join(after), MARKS, MORE)
    after.append(f"key_recorded AS ({rates.record(rates.KEY_SCOPE, 'served')})")
    # A key that has just used up its budget learns when that opens from the next claim.
    more = f"{MORE} OR EXISTS (SELECT FROM picked)"
    return Pick(",".join(before), ",".join(after), MARKS, more, NEXT_TICKET)
