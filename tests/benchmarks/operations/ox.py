from django_ox import actions, stats
from django_ox.models import OxTask

from tests.benchmarks.contestants.ox import enqueue_many
from tests.benchmarks.operations.clock import CALLS, MANY, equals, fresh_batches, has_length
from tests.benchmarks.operations.django_tasks import (
    command,
    measure_prune,
    measure_task_payloads,
    measure_tasks,
    run_tasks,
)


def measure(trial, clock):
    trial.start_workers()
    results = run_tasks(trial)
    trial.stop_workers()
    _, waiting = measure_tasks(clock, results, OxTask)
    measure_prune(clock, lambda: command("ox_prune", "--older-than=0s"), OxTask.objects.count)

    def fail(ids):
        OxTask.objects.filter(id__in=ids).update(status="FAILED")

    ids = [result.id for result in waiting]
    clock("stats", range(CALLS), lambda _: stats.queue_stats(), holds=bool)
    clock("cancel", ids, actions.discard, holds=bool)
    fail(ids)
    clock("retry", ids, actions.retry, holds=bool)
    added = clock(
        "enqueue 100", fresh_batches(), lambda ns: enqueue_many(None, ns), holds=has_length(MANY)
    )
    batches = [[result.id for result in batch] for batch in added]
    clock("cancel 100", batches, actions.discard_many, holds=equals((MANY, 0)))
    fail([id for batch in batches for id in batch])
    clock("retry 100", batches, actions.retry_many, holds=equals((MANY, 0)))


def measure_payloads(trial, clock):
    measure_task_payloads(clock, OxTask)
