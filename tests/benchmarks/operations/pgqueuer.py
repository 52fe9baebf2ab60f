from datetime import timedelta

from pgqueuer.core.completion import CompletionWatcher

from tests.benchmarks import jobs
from tests.benchmarks.contestants.pgqueuer import encode, queries
from tests.benchmarks.operations.clock import MANY, fresh, fresh_batches, has_length


def enqueue(number):
    return queries.enqueue(jobs.QUEUES[0], encode(number))


def enqueue_many(numbers):
    return queries.enqueue(jobs.QUEUES[:1] * MANY, list(map(encode, numbers)), [0] * MANY)


def measure(trial, clock):
    watcher = CompletionWatcher(queries.driver, queries=queries, debounce=timedelta(0))

    async def finish(number):
        (id,) = await enqueue(number)
        return await watcher.wait_for(id)

    trial.start_workers()
    clock.loop.run_until_complete(watcher.__aenter__())
    clock("enqueue to result", fresh(), None, finish, holds="successful".__eq__)
    clock.loop.run_until_complete(watcher.__aexit__(None, None, None))
    trial.stop_workers()

    ids = clock("enqueue", fresh(), None, enqueue)
    batches = clock("enqueue 100", fresh_batches(), None, enqueue_many, holds=has_length(MANY))
    clock("get_handle", ids, None, lambda id: queries.queue_job_by_id(id[0]), holds=bool)
    clock("list 50", ids, None, lambda _: queries.browse_queue(50), holds=has_length(50))
    clock("stats", ids, None, lambda _: queries.queue_size(), holds=bool)
    trial.database.execute("UPDATE pgqueuer SET status = 'failed'")
    clock("retry", ids, None, queries.requeue_jobs)
    clock("retry 100", batches, None, queries.requeue_jobs)
    clock("cancel", ids, None, queries.mark_job_as_cancelled)
    clock("cancel 100", batches, None, queries.mark_job_as_cancelled)
    clock("status", ids, None, queries.job_status, holds=lambda found: found[0][1] == "canceled")


def measure_payloads(trial, clock):
    clock("enqueue", fresh(), None, enqueue, holds=bool)
