from celery.result import AsyncResult

from tests.benchmarks import jobs
from tests.benchmarks.checks import require
from tests.benchmarks.contestants.celery import app, call, enqueue_many
from tests.benchmarks.operations.clock import MANY, equals, fresh, fresh_batches, has_length


def enqueue(number):
    return call.apply_async([number], queue=jobs.QUEUES[0])


def finish(number):
    (result := enqueue(number)).get()
    return result.id


def measure(trial, clock):
    trial.start_workers()
    ids = clock("enqueue to result", fresh(), finish)
    trial.stop_workers()

    # A result object keeps what it has read, so each call has a new one.
    def stored(id):
        return AsyncResult(id, app=app)

    clock("status", ids, lambda id: stored(id).state, holds=equals("SUCCESS"))
    clock("result", ids, lambda id: stored(id).get(), holds=equals(None))
    clock("delete", ids, lambda id: stored(id).forget())
    require(stored(ids[-1]).state == "PENDING", "a result was not deleted")
    clock("enqueue", fresh(), enqueue)
    clock("enqueue 100", fresh_batches(), lambda ns: enqueue_many(None, ns), holds=has_length(MANY))
