"""Waking workflows that wait for something to happen.

Whatever may end a wait leaves a `changed` request for its workflow, and so does the start of a
wait. Requests are resolved only after they have committed, so whichever of the two came second
sees the other.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from . import db, tickets
from .checkpoints import HELD
from .sql import ENDED, EVENT, MESSAGE, NOW, QUEUE, REQUEST, WAIT, WORKFLOW, Statement, to_json

BATCH = 1000


class Condition(NamedTuple):
    kind: str
    target: str
    key: str = ""


# A workflow wakes when all the conditions in any one group are met.
Group = list[Condition]

SUSPEND = f"""
WITH held AS MATERIALIZED (
    SELECT new.* FROM json_to_recordset(%(waits)s) new(workflow uuid, claim int, groups json),
    LATERAL ({HELD}) guard
),
earlier AS (DELETE FROM {WAIT} WHERE workflow_id = ANY(ARRAY(SELECT workflow FROM held))),
added AS (
    INSERT INTO {WAIT} (workflow_id, "group", kind, target_id, key)
    SELECT workflow, number, c ->> 0, (c ->> 1)::uuid, c ->> 2
    FROM held, json_array_elements(groups) WITH ORDINALITY g(conditions, number),
        json_array_elements(conditions) c
)
INSERT INTO {REQUEST} (workflow_id, kind)
SELECT workflow, 'changed' FROM held WHERE json_array_length(groups) > 0
"""

# One caller at a time: two that each met half of a group would both see the other half unmet.
# It need not wait for the disk, since a crash that undoes it brings its requests back too.
RESOLVER = f"""
SELECT pg_advisory_xact_lock('{WAIT}'::regclass::int, 0),
    set_config('synchronous_commit', 'off', true)"""

RESOLVE = f"""
WITH changed AS (
    DELETE FROM {REQUEST}
    WHERE id = ANY(ARRAY(SELECT id FROM {REQUEST} WHERE kind = 'changed' LIMIT {BATCH}))
    RETURNING workflow_id AS id
),
met AS (
    DELETE FROM {WAIT} wait
    WHERE id = ANY(ARRAY(
        SELECT id FROM {WAIT} WHERE workflow_id = ANY(ARRAY(SELECT id FROM changed)) UNION ALL
        SELECT id FROM {WAIT} WHERE target_id = ANY(ARRAY(SELECT id FROM changed))))
    AND coalesce(
        (SELECT state IN {ENDED} FROM {WORKFLOW} WHERE id = target_id) OR CASE kind
            WHEN 'message' THEN (SELECT true FROM {MESSAGE} WHERE workflow_id = target_id
                                 AND key = wait.key AND NOT received LIMIT 1) IS NOT NULL
            WHEN 'event' THEN (SELECT true FROM {EVENT} WHERE workflow_id = target_id
                               AND key = wait.key) IS NOT NULL
            ELSE false END,
        true)
    RETURNING workflow_id, "group"
),
emptied AS (
    SELECT workflow_id
    FROM (SELECT workflow_id, "group", count(*) AS size FROM met GROUP BY 1, 2) groups
    WHERE NOT EXISTS (
        SELECT FROM {WAIT} WHERE workflow_id = groups.workflow_id AND "group" = groups."group"
        OFFSET groups.size)
),
woken AS (
    UPDATE {WORKFLOW} SET state = 'enqueued', due_at = {NOW}
    WHERE id = ANY(ARRAY(SELECT workflow_id FROM emptied)) AND state || '' = 'waiting'
    RETURNING queue, partition_key, rank
),
tickets AS ({tickets.issue("woken")})
SELECT DISTINCT queue FROM woken
"""

# A child tells of its end anyway. The update's row lock orders it against a finish in flight.
WATCH = f"""
UPDATE {WORKFLOW} SET watchers = array_append(watchers, %(id)s::uuid)
WHERE id = %(target)s AND NOT %(id)s::uuid = ANY(coalesce(watchers, '{{}}'))
"""

TARGETS = f"""
SELECT target.id::text, (target.parent_id, target.relation) IS NOT DISTINCT FROM (me.id, 'child'),
    target.state NOT IN {ENDED} AND (target.id = me.id OR me.holds_turn AND target.queue = me.queue
        AND (target.partition_key IS NOT DISTINCT FROM me.partition_key OR NOT EXISTS (
            SELECT FROM {QUEUE} WHERE name = me.queue AND declared ? 'partitioned')))
FROM {WORKFLOW} me, {WORKFLOW} target WHERE me.id = %(id)s AND target.id = ANY(%(targets)s::uuid[])
"""


def suspend(waits: Iterable[tuple[str, int, list[Group]]]) -> Statement:
    """Replace what each (id, claim) waits for. Goes just before the finish that makes it wait."""
    rows = [{"workflow": id, "claim": claim, "groups": groups} for id, claim, groups in waits]
    return Statement(SUSPEND, {"waits": to_json(rows)})


def resolve() -> list[Statement]:
    """Enqueue the workflows whose wait is over. The last statement returns their queues."""
    return [Statement(RESOLVER, {}), Statement(RESOLVE, {})]


def watch(id: str, targets: Collection[str]) -> set[str]:
    """Have the targets tell of their end, and be kept until this workflow has ended.

    Return those that cannot end before it does.
    """
    rows = db.execute(TARGETS, {"id": id, "targets": list(targets)})
    for target, is_child, _ in rows:
        if not is_child:
            db.execute(WATCH, {"id": id, "target": target})
    return {target for target, _, behind in rows if behind}
