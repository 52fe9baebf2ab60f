"""Procrastinate, with its psycopg pool, and one lock for each ordered line.

A worker has no more slots than there are locks: with a spare one it finds nothing to fetch, and
then waits for its next poll. Polling is at the default 5 s, since idle workers that poll faster
slow down the busy one, and at 20 ms for retries, of which it sends no notice. Finished jobs are
kept, as ours are; deleting them is no faster.
"""

from procrastinate import App, PsycopgConnector

from tests.benchmarks import jobs
from tests.benchmarks.contestants.event_loop import blocking, call_body, loop
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

app = App(connector=PsycopgConnector(conninfo=run.url))
loop.run_until_complete(app.connector.open_async())
install = blocking(app.schema_manager.apply_schema_async)


@app.task(name="call", retry=run.body == "flaky")
async def call(arguments):
    await call_body(*arguments)


def new(number, key=None):
    lock = str(key(number)) if key else "line" if run.concurrency else None
    options = {"queue": jobs.queue(number), "priority": jobs.priority(number), "lock": lock}
    return call.configure(**options).make_new_job(arguments=jobs.arguments(number))


@blocking
async def enqueue_many(body, numbers, key=None):
    return await app.job_manager.batch_defer_jobs_async([new(number, key) for number in numbers])


@blocking
async def enqueue_each(body, numbers):
    for number in numbers:
        await app.job_manager.defer_job_async(new(number))


@blocking
async def count():
    return sum(queue["jobs_count"] for queue in await app.job_manager.list_queues_async())


@blocking
async def serve(index, slots):
    announce_ready()
    await app.run_worker_async(
        concurrency=min(slots, run.keys or run.concurrency or slots),
        fetch_job_polling_interval=0.02 if run.body == "flaky" else 5,
    )
