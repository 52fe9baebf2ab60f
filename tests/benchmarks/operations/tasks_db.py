from django_tasks_db.models import DBTaskResult

from tests.benchmarks.operations.django_tasks import (
    command,
    measure_prune,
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
