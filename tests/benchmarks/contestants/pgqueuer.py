"""PgQueuer, with its default, durable tables.

It has one asyncpg connection; neither a pool nor psycopg is faster. Its batch is half the slots,
the most that it allows. Under a concurrency limit the batch is 2 (the best of 1, 2, 3, 5 and 10),
because a finished job holds its slot until its batch is written. It is 1 under a limit of 1, and
when a caller waits for each result. An entrypoint stands for a queue. It takes only bytes, so a
payload goes through `json`, and a bare number as its digits.
"""

import json
from datetime import timedelta

import asyncpg
from pgqueuer import AsyncpgDriver, DatabaseRetryEntrypointExecutor, Queries, QueueManager

from tests.benchmarks import jobs
from tests.benchmarks.contestants.event_loop import blocking, call_body, loop
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

queries = Queries(AsyncpgDriver(loop.run_until_complete(asyncpg.connect(run.url))))
install = blocking(queries.install)


def encode(number):
    return json.dumps(jobs.arguments(number)).encode() if run.payload else b"%d" % number


async def process(job):
    await (call_body(*json.loads(job.payload)) if run.payload else call_body(int(job.payload)))


@blocking
async def enqueue_many(body, numbers):
    columns = (list(map(column, numbers)) for column in (jobs.queue, encode, jobs.priority))
    return await queries.enqueue(*columns)


@blocking
async def enqueue_each(body, numbers):
    for number in numbers:
        await queries.enqueue(jobs.queue(number), encode(number), jobs.priority(number))


@blocking
async def count():
    return sum(group.count for group in await queries.queue_size())


def retrying(parameters):
    return DatabaseRetryEntrypointExecutor(parameters, initial_delay=timedelta(0))


def batch_size(slots):
    if run.results or run.concurrency == 1:
        return 1
    return 2 if run.concurrency else slots // 2


@blocking
async def serve(index, slots):
    manager = QueueManager(queries)
    executor = retrying if run.body == "flaky" else None
    for queue in jobs.QUEUES:
        limit = run.concurrency or 0
        manager.entrypoint(queue, concurrency_limit=limit, executor_factory=executor)(process)
    announce_ready()
    await manager.run(batch_size=batch_size(slots), max_concurrent_tasks=slots)
