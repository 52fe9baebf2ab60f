"""A large installation, made by SQL, and an operator's view of it through the admin."""

import json
import re
from functools import partial

from django.test import RequestFactory

from django_durable_queues import arguments, get_handle, metrics
from django_durable_queues.models import Queue, Worker, WorkflowStatus
from django_durable_queues.store import sql
from django_durable_queues.store.reports import samples
from django_durable_queues.store.sql import (
    FAILURE,
    QUEUE,
    SCHEDULE,
    STEP,
    TICKET,
    WORKER,
    WORKFLOW,
)
from tests.benchmarks.pages import ADMIN, get

ENDED, ENQUEUED = 5_000_000, 1_000_000
QUEUES, KEYS, WORKERS, NAMES, STEPS = 50, 100_000, 20, 5, 50_000
LIMITS = [
    {"partition_concurrency": 1, "partitioned": True, "ordered": True},
    *[
        {"concurrency": 10},
        {"worker_concurrency": 5, "host_concurrency": 8},
        {"rate_limit": [[10, 1], [500, 60]]},
        {},
    ]
    * QUEUES,
][:QUEUES]


def _id(time, number):
    return f"""(lpad(to_hex((extract(epoch FROM {time}) * 1000)::bigint), 12, '0')
        || '7' || lpad(to_hex({number}), 19, '0'))::uuid"""


# Oldest first over 20 days: the ended ones, and then a backlog of which half is on the queue with
# keys. A tenth of that is under one key.
WORKFLOWS = f"""
INSERT INTO {WORKFLOW} (id, name, queue, state, arguments, partition_key, idempotency_key,
    labels, worker_id, position, created_at, due_at, started_at, finished_at)
SELECT {_id("at", "n")}, 'shop.job' || n / 100 %% {NAMES}, 'queue' || queue, state, %(arguments)s,
    CASE WHEN queue = 0 THEN 'key' || CASE WHEN n %% 20 = 0 THEN 0 ELSE n / 3 %% {KEYS} END END,
    CASE WHEN n %% 10 = 0 THEN 'order' || n END,
    CASE WHEN n %% 10 = 0 THEN jsonb_build_array('common', 'tenant=' || n / 100) END,
    CASE WHEN state = 'running' THEN (%(workers)s::uuid[])[1 + n %% {WORKERS}] END,
    n - %(size)s, at,
    CASE WHEN state IN ('delayed', 'waiting') THEN at + interval '30 days' ELSE at END,
    CASE WHEN state <> 'enqueued' THEN at + interval '1 s' END,
    CASE WHEN state IN {sql.ENDED} THEN at + (1000 + n %% 997) * interval '1 ms' END
FROM generate_series(1, %(size)s) n, LATERAL (SELECT
    now() - interval '1 min' - (1 - n::float8 / %(size)s) * interval '20 days' AS at,
    CASE WHEN n > %(begun)s THEN 'enqueued'
        WHEN n > %(begun)s - 300 THEN 'running'
        WHEN n %% 19 = 0 THEN 'failed'
        WHEN n %% 53 < 3 THEN (ARRAY['delayed', 'waiting', 'cancelled'])[1 + n %% 53]
        ELSE 'succeeded' END AS state,
    CASE WHEN n > %(begun)s AND n %% 2 = 0 THEN 0 ELSE n / 2 %% {QUEUES} END AS queue) _
"""

FAILURES = f"""
INSERT INTO {FAILURE} (workflow_id, attempt, error_type, message, traceback)
SELECT id, 1, 'Error' || abs(position) % 7, 'About ' || id, repeat('A line of traceback. ', 30)
FROM {WORKFLOW} WHERE state = 'failed'
"""
TICKETS = f"""
INSERT INTO {TICKET} (queue, key) SELECT DISTINCT queue, partition_key FROM {WORKFLOW}
WHERE state = 'enqueued' AND partition_key IS NOT NULL
"""
FAMILY = f"""
WITH parent AS (
    UPDATE {WORKFLOW} SET name = 'shop.parent', state = 'succeeded', finished_at = started_at
    WHERE id = (SELECT id FROM {WORKFLOW} ORDER BY id LIMIT 1) RETURNING id
),
children AS (
    UPDATE {WORKFLOW} SET parent_id = (TABLE parent), relation = 'child'
    WHERE id = ANY(ARRAY(SELECT id FROM {WORKFLOW} ORDER BY id OFFSET 1 LIMIT {STEPS}))
)
INSERT INTO {STEP} (workflow_id, claim, branch, name, call, part, fingerprint, result,
    started_at)
SELECT id, 1, '', 'shop.step', n, 0, '', '[1,null]', now()
FROM parent, generate_series(1, {STEPS}) n
"""
SAMPLES = f"""
INSERT INTO {samples.SAMPLE}
    (queue, period, at, until, seconds, backlog, oldest_wait, succeeded, failed, waited)
SELECT queue, %(period)s, at, at, %(period)s, random() * 9999, random() * 99, random() * 999, 1, 9
FROM generate_series(now() - %(reach)s * interval '1 s', now(), %(period)s * interval '1 s') at,
    (SELECT name FROM {QUEUE} UNION ALL SELECT '') queues(queue)
"""
SCHEDULES = f"""
INSERT INTO {SCHEDULE}
    (name, cron, timezone, catch_up, overlap, options, arguments, declared, next_at)
SELECT 'report' || n, '0 0 * * *', 'UTC', 'none', 'skip', '{{"name": "shop.job0"}}', '', false,
    now() + interval '1 day'
FROM generate_series(1, 1000) n
"""
BACKLOG = f"""
INSERT INTO {WORKFLOW} (id, name, queue, state, arguments, due_at)
SELECT {_id("now()", "n")}, 'tests.benchmarks.bodies.noop', 'bench', 'enqueued',
    %(arguments)s, now()
FROM generate_series(1, %(size)s) n
"""


def fill(database, ended, enqueued):
    queues = {f"queue{number}": limits for number, limits in enumerate(LIMITS)}
    Queue.objects.bulk_create(Queue(name=name, declared=limits) for name, limits in queues.items())
    known = {f"shop.job{n}": {"pool": "threads", "max_recoveries": 1} for n in range(NAMES)}
    workers = database.execute(
        f"""INSERT INTO {WORKER} (id, host, pid, threads, coroutines, queues, workflows,
            schedules, draining, lease_expires_at)
        SELECT gen_random_uuid(), 'host' || n / 4, n, 16, 20, %s, %s, '{{}}', false, '2999-01-01'
        FROM generate_series(1, {WORKERS}) n RETURNING id""",
        [json.dumps(queues), json.dumps(known)],
    )
    # For every 51 that have ended, about 2 are delayed or waiting.
    size = ended * 53 // 51 + enqueued
    given = {
        "size": size,
        "begun": size - enqueued,
        "arguments": arguments.encode([1], {}),
        "workers": [i for (i,) in workers],
    }
    database.execute("SET maintenance_work_mem = '512MB'")
    # Building an index afterwards takes a fraction of the time.
    indexes = database.execute(
        "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s AND indexname ^@ 'dq_'",
        [WORKFLOW],
    ).fetchall()
    database.execute(f"DROP INDEX {', '.join(name for name, _ in indexes)}")
    database.execute(WORKFLOWS, given)
    for statement in [*(create for _, create in indexes), FAILURES, TICKETS, FAMILY, SCHEDULES]:
        database.execute(statement)
    for reach, period in samples.PERIODS.items():
        database.execute(SAMPLES, {"reach": reach, "period": period})
    # As autovacuum would have left a history of this age.
    database.execute("VACUUM ANALYZE")
    database.execute("CHECKPOINT")


def fill_backlog(database, size):
    """Work for the benchmark's own worker."""
    database.execute(BACKLOG, {"size": size, "arguments": arguments.encode([1], {})})


def refresh(client):
    """Do what an open load page does, and return the seconds that it is told to wait."""
    text = get(client, f"{ADMIN}queue/", "queue49", **{"X-Durable-Queues-Refresh": "1"})
    return float(re.search(r'data-seconds="(\d+)"', text)[1])


def readers(client):
    rows = WorkflowStatus.objects.values_list("id", flat=True)
    parent, last = rows.order_by("id")[0], rows.order_by("-id")[0]
    listed = "workflowstatus/?"
    # The name, the address, and something that only a right answer holds.
    pages = [
        ("load", "queue/", "queue49"),
        ("load over a week", "queue/?range=week", "a week ago"),
        ("queue", "queue/queue1/change/", "The next in line"),
        ("queue with 100,000 keys", "queue/queue0/change/", "key=key0&"),
        ("workflows", listed, str(last)),
        ("enqueued", f"{listed}state=enqueued", "shop."),
        ("failed", f"{listed}state=failed", "dq-failed"),
        ("succeeded on one queue", f"{listed}state=succeeded&queue=queue7", "dq-succeeded"),
        ("by a rare name", f"{listed}name=shop.parent", "0 workflows"),
        ("by a rare label", f"{listed}label=tenant=5", "10 workflows"),
        ("by a common label", f"{listed}label=common", "5000 workflows"),
        ("by time", f"{listed}since=11d&until=10d", "10 d"),
        ("by error", f"{listed}state=failed&error=Error3", "dq-failed"),
        ("search by id", f"{listed}q={parent}", "1 workflow"),
        ("search by key", f"{listed}q=order1230", "1 workflow"),
        ("failures by error", "workflowstatus/failures/", "Error6"),
        ("last in line", f"workflowstatus/{last}/change/", "dq-enqueued"),
        ("50,000 steps and children", f"workflowstatus/{parent}/change/?steps=999", "49901."),
        (
            "confirming a bulk delete",
            "workflowstatus/matching/delete/?name=shop.parent",
            "1 workflow",
        ),
        ("workers", "worker/", "host4"),
        ("worker", f"worker/{Worker.objects.first().id}/change/", "Running now"),
        ("schedules", "schedule/", "1000 schedules"),
    ]
    return {
        **{name: partial(get, client, ADMIN + path, expected) for name, path, expected in pages},
        "why()": lambda: get_handle(last).why(),
        "metrics scrape": lambda: metrics.view(RequestFactory().get("/")),
    }
