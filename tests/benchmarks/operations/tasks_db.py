from django_tasks_db.models import DBTaskResult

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
    measure_tasks(clock, results, DBTaskResult)
    prune = ["prune_db_task_results", "--min-age-days=0", "--queue-name=*"]
    measure_prune(clock, lambda: command(*prune), DBTaskResult.objects.count)


def measure_payloads(trial, clock):
    measure_task_payloads(clock, DBTaskResult)
