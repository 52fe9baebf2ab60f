"""Procrastinate, on uvloop and its psycopg pool, with one lock for each ordered line.

A worker has no more slots than there are locks: with a spare one it finds nothing to fetch, and
then waits for its next poll. Polling is at the default 5 s, since idle workers that poll faster
slow down the busy one. Finished jobs are kept, as ours are; deleting them is no faster.
"""

import uvloop
from procrastinate import App, PsycopgConnector

from tests.benchmarks import bodies
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

app = App(connector=PsycopgConnector(conninfo=run.url))
task = app.task(name=run.body)(getattr(bodies, run.body))


def install():
    with app.open():
        app.schema_manager.apply_schema()


def enqueue_many(body, numbers, key=None):
    def lock(number):
        return str(key(number)) if key else "line"

    jobs = [task.configure(lock=lock(number)).make_new_job(number=number) for number in numbers]
    with app.open():
        app.job_manager.batch_defer_jobs(jobs)


def serve(index, slots):
    uvloop.run(work(min(slots, run.keys or 1)))


async def work(slots):
    async with app.open_async():
        announce_ready()
        await app.run_worker_async(concurrency=slots)
