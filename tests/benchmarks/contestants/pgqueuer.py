"""PgQueuer, with its default, durable tables.

It runs on uvloop and one asyncpg connection; neither a pool nor psycopg is faster. Its batch is
half the slots, the most that it allows. Under a concurrency limit the batch is 2 (the best of 1, 2,
3, 5 and 10), because a finished job holds its slot until its batch is written. A `def` body goes
through `asyncio.to_thread`, as its documentation says, with a thread for each slot.
"""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager

from tests.benchmarks import bodies
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

loop = uvloop.new_event_loop()
queries = Queries(AsyncpgDriver(loop.run_until_complete(asyncpg.connect(run.url))))


def install():
    loop.run_until_complete(queries.install())


def enqueue_many(body, numbers, key=None):
    payloads = [b"%d" % number for number in numbers]
    loop.run_until_complete(queries.enqueue([body] * len(numbers), payloads, [0] * len(numbers)))


def enqueue_each(body, numbers):
    async def enqueue():
        for number in numbers:
            await queries.enqueue(body, b"%d" % number)

    loop.run_until_complete(enqueue())


def count():
    return sum(group.count for group in loop.run_until_complete(queries.queue_size()))


def serve(index, slots):
    loop.set_default_executor(ThreadPoolExecutor(slots))
    loop.run_until_complete(work(slots))


async def work(slots):
    body = getattr(bodies, run.body)

    async def in_loop(job):
        await body(int(job.payload))

    async def in_thread(job):
        await asyncio.to_thread(body, int(job.payload))

    manager = QueueManager(queries)
    register = manager.entrypoint(run.body, concurrency_limit=run.concurrency or 0)
    register(in_loop if inspect.iscoroutinefunction(body) else in_thread)
    announce_ready()
    await manager.run(batch_size=2 if run.concurrency else slots // 2, max_concurrent_tasks=slots)
