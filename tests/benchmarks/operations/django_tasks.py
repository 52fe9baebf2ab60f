"""What every backend of django.tasks offers."""

import io
import json

from django.core.management import call_command

from tests.benchmarks.checks import require
from tests.benchmarks.contestants.django_tasks import TASK
from tests.benchmarks.jobs import PAYLOADS
from tests.benchmarks.operations.clock import CALLS, FEW, fresh, with_payload
from tests.benchmarks.pages import get, open_admin


def command(*arguments):
    """Without the start of Python and Django, which is the same for every command."""
    call_command(*arguments, stdout=(output := io.StringIO()), stderr=io.StringIO())
    return output.getvalue()


def queues_command(*arguments):
    return json.loads(command("queues", *map(str, arguments), "--json"))


def run_tasks(trial):
    """With a worker running. Return their results, once all have ended."""
    results = [TASK.enqueue(number) for number in fresh(2 * CALLS)]

    def has_ended(id):
        return TASK.get_result(id).is_finished

    trial.wait_until(lambda: all(has_ended(result.id) for result in results), "the tasks to end")
    return results


def measure_tasks(clock, results, model):
    """With no worker running. Return the admin's client, and results that wait in line."""
    ids = [result.id for result in results]
    twins = TASK.get_result, TASK.aget_result
    clock("django.tasks get_result", ids, *twins, holds=lambda result: result.is_finished)
    clock("django.tasks refresh", results, lambda r: r.refresh(), lambda r: r.arefresh())
    require(all(result.is_finished for result in results), "a refresh changed nothing")
    waiting = clock("django.tasks enqueue", fresh(2 * CALLS), TASK.enqueue, TASK.aenqueue)

    return measure_pages(clock, model, waiting[-1].id, ids), waiting


def measure_pages(clock, model, newest, ids):
    client, path = open_admin(), f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
    clock("list, admin", [newest] * FEW, lambda id: get(client, path, str(id)))
    clock("show, admin", ids[:FEW], lambda id: get(client, f"{path}{id}/change/", str(id)[:8]))
    return client


def measure_task_payloads(clock, model):
    twins = map(with_payload, [TASK.enqueue, TASK.aenqueue])
    ids = [result.id for result in clock("django.tasks enqueue", fresh(2 * CALLS), *twins)]
    twins = TASK.get_result, TASK.aget_result
    clock("django.tasks get_result", ids, *twins, holds=lambda found: found.args[1] in PAYLOADS)
    measure_pages(clock, model, ids[-1], ids)


def measure_prune(clock, prune, count):
    """`prune()` deletes the tasks of `run_tasks`, and no others."""
    before = count()
    clock("prune, command", [None], lambda _: prune())
    require(before - count() == 2 * CALLS, f"{before - count()} were pruned")
