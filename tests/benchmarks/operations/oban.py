from tests.benchmarks.contestants.oban import client, new
from tests.benchmarks.operations.clock import MANY, equals, fresh, fresh_batches, has_length


def enqueue(number):
    return client.enqueue(new(number))


def measure(trial, clock):
    def enqueue_many(numbers):
        return client.enqueue_many(list(map(new, numbers)))

    ids = [job.id for job in clock("enqueue", fresh(), None, enqueue)]
    clock("get_handle", ids, None, client.get_job, holds=bool)
    clock("cancel", ids, None, client.cancel_job)
    clock("status", ids, None, client.get_job, holds=lambda job: job.state == "cancelled")
    clock("retry", ids, None, client.retry_job)
    clock("status", ids, None, client.get_job, holds=lambda job: job.state == "available")
    clock("delete", ids, None, client.delete_job)
    batches = clock("enqueue 100", fresh_batches(), None, enqueue_many, holds=has_length(MANY))
    clock("cancel 100", batches, None, client.cancel_many_jobs, holds=equals(MANY))
    clock("retry 100", batches, None, client.retry_many_jobs, holds=equals(MANY))
    clock("delete 100", batches, None, client.delete_many_jobs, holds=equals(MANY))


def measure_payloads(trial, clock):
    clock("enqueue", fresh(), None, enqueue, holds=bool)
