"""Oban for Python, the open-source edition, which has no limit that spans processes.

It waits 1 ms between fetches, which is faster than 0 or its default of 5. A retry is due at once,
and the stager, which releases it, then runs every 20 ms in place of every second. Its queues cannot
share slots, so each has an equal part.
"""

import asyncio

from oban import Oban, schema, worker

from tests.benchmarks import jobs
from tests.benchmarks.contestants.event_loop import blocking, call_body, loop
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

pool = loop.run_until_complete(Oban.create_pool(run.url, min_size=2))
client = Oban(pool=pool)


@worker()
class Work:
    async def process(self, job):
        await call_body(*job.args["arguments"])

    def backoff(self, job):
        return 0


def new(number):
    arguments = {"arguments": jobs.arguments(number)}
    return Work.new(arguments, queue=jobs.queue(number), priority=jobs.rank(number))


@blocking
async def install():
    await schema.install(pool)


@blocking
async def enqueue_many(body, numbers):
    return await client.enqueue_many(list(map(new, numbers)))


@blocking
async def enqueue_each(body, numbers):
    for number in numbers:
        await client.enqueue(new(number))


@blocking
async def count():
    async with pool.connection() as connection:
        return (await (await connection.execute("SELECT count(*) FROM oban_jobs")).fetchone())[0]


@blocking
async def serve(index, slots):
    share = {"limit": max(1, slots // run.queues), "debounce_interval": 0.001}
    stager = {"interval": 0.02 if run.body == "flaky" else 1}
    async with Oban(pool=pool, queues=dict.fromkeys(jobs.QUEUES, share), stager=stager):
        announce_ready()
        await asyncio.Event().wait()
