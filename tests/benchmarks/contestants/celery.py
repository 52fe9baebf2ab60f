"""Celery on a private Redis, with late acknowledgement.

Redis runs with `appendfsync always`, so that a job is on disk when its enqueue returns, as it is
for the others. Results are not stored, except where a row reads them. Gossip, mingling and
heartbeats are off. It has no `async def` tasks and no limit that spans workers.

It has 2 prefork processes that each prefetch 8 messages. That is faster on short bodies than 4 or
16 processes or 16 threads, and about as fast as the solo pool, which cannot run two at once.
"""

from celery import Celery, signals
from redis import Redis

from tests.benchmarks import bodies, jobs
from tests.benchmarks.current import run
from tests.benchmarks.records import announce_ready

BODY = getattr(bodies, run.body)
# Its Redis transport tells these priorities apart: 0, 3, 6 and 9.
PRIORITY_STEP = 3

app = Celery(broker=run.broker_url, backend=run.broker_url if run.results else None)
app.conf.update(
    task_acks_late=True,
    task_ignore_result=not run.results,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=8,
)
if run.conn_max_age is None:
    # Or its Django integration would close the connection after each task.
    app.conf.CELERY_DB_REUSE_MAX = 1_000_000
signals.worker_ready.connect(lambda **_: announce_ready(), weak=False)
RETRY = {"autoretry_for": [ConnectionError], "default_retry_delay": 0}


@app.task(name="call", **RETRY if run.body == "flaky" else {})
def call(*arguments):
    BODY(*arguments)


def install():
    """It has no tables."""


def enqueue_each(body, numbers):
    with app.producer_or_acquire() as producer:
        return [
            call.apply_async(
                jobs.arguments(number),
                queue=jobs.queue(number),
                priority=PRIORITY_STEP * jobs.rank(number),
                producer=producer,
            )
            for number in numbers
        ]


# A group, too, sends its messages one at a time.
enqueue_many = enqueue_each


def count():
    return sum(map(Redis.from_url(run.broker_url).llen, jobs.QUEUES))


def serve(index, slots):
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=ERROR"]
    pool = ["--pool=prefork", "--concurrency=2"]
    app.worker_main(["--quiet", "worker", *quiet, *pool, f"--queues={','.join(jobs.QUEUES)}"])
