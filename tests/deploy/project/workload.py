"""Every feature once, on whatever database set-up the settings describe.

Each part starts its work and yields. The rest of it then waits for the work and checks it, so
that all the parts run at the same time.
"""

import asyncio
import os
from datetime import timedelta
from io import StringIO
from pathlib import Path

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connections, transaction
from django.test import Client
from django.utils import timezone

import django_durable_queues as queues
from django_durable_queues import conf
from django_durable_queues.models import Failure, Schedule, Worker, WorkflowStatus
from tests.deploy.project import workflows as w
from tests.support import journal
from tests.support.fleet import Fleet

PATIENCE = 30
ALIAS = conf.get().database


def commit():
    if not settings.DATABASES[ALIAS]["AUTOCOMMIT"]:
        transaction.commit(ALIAS)


def results(handles):
    commit()
    return [handle.result(PATIENCE) for handle in handles]


def started(prefix):
    return [label for label in journal.labels("start") if label.startswith(prefix)]


def peak(prefix):
    return journal.peak(lambda entry: prefix if entry.label.startswith(prefix) else entry.label)


def limits():
    handles = w.work.using(queue=w.three).enqueue_many(
        [(f"three {n}", 0.005, "three") for n in range(20)]
    )
    yield
    journal.until(lambda: len(started("three")) >= 3)
    assert handles[-1].why().code in ("concurrency", "behind")
    journal.open_gate("three")
    results(handles)
    assert peak("three") == 3
    assert len(started("three")) == 20


def order():
    labels = [f"serial {n}" for n in range(15)]
    handles = [w.work.using(queue=w.serial).enqueue(label) for label in labels]
    yield
    results(handles)
    assert (started("serial"), peak("serial")) == (labels, 1)


def keys():
    labels = [f"key-{key} {n}" for n in range(5) for key in "ab"]
    handles = queues.enqueue_many(
        w.work.using(queue=w.keyed, partition_key=label[:5]).prepare(label) for label in labels
    )
    yield
    results(handles)
    assert (started("key-a"), started("key-b")) == (labels[::2], labels[1::2])
    assert peak("key-a") == peak("key-b") == 1


def rates():
    handles = w.echo.using(queue=w.rated).enqueue_many([()] * 10)
    yield
    results(handles)
    starts = sorted(WorkflowStatus.objects.filter(queue="rated").values_list("started_at"))
    assert all((b - a).total_seconds() >= 0.3 for (a,), (b,) in zip(starts, starts[4:]))  # noqa: B905


def matching():
    once = w.echo.using(idempotency_key="once", labels={"a": "b"}, timeout=60, expires=60)
    first, again = once.enqueue(1), once.enqueue(2)
    debounced = w.echo.using(dedup_key="last", debounce=3600)
    assert debounced.enqueue(1) == debounced.enqueue(2)
    yield
    assert (first, results([again])) == (again, [1])


def steps():
    labels = [f"order {n:02}" for n in range(30)]
    handles = w.order.enqueue_many([(label,) for label in labels])
    yield
    commit()
    assert [handle.get_event("recorded", PATIENCE) for handle in handles] == labels
    journal.until(lambda: handles[0].status() == "waiting")
    for handle in handles:
        handle.send("second", "go")
    assert results(handles) == [3] * 30
    assert list(handles[0].stream("log", PATIENCE)) == ["first", "second"]
    assert handles[0].progress() == (1, 2)
    assert sorted(journal.labels("step")) == ["cancelled", *labels]
    assert sorted(w.entries().filter(text__in=labels).values_list("text", flat=True)) == labels


def times():
    before = timezone.now()
    nap = w.nap.enqueue(1.1)
    delayed = w.echo.using(run_after=before + timedelta(seconds=0.5)).enqueue()
    tomorrow = w.echo.using(run_after=before + timedelta(days=1)).enqueue()
    yield
    (began, woke), _ = results([nap, delayed])
    assert before <= began <= woke - timedelta(seconds=1.1) <= timezone.now()
    row = WorkflowStatus.objects.get(id=delayed.id)
    assert before + timedelta(seconds=0.5) <= row.started_at <= timezone.now()
    assert WorkflowStatus.objects.get(id=tomorrow.id).due_at == before + timedelta(days=1)
    assert tomorrow.why().code == "delayed"


def failures():
    handle = w.fail.enqueue()
    yield
    with pytest.raises(queues.WorkflowFailed, match="on purpose"):
        results([handle])
    row = WorkflowStatus.objects.get(id=handle.id)
    row.refresh_from_db()
    assert (
        row.failures.count() == Failure.objects.filter(workflow=row).first().workflow.attempt == 2
    )
    assert handle.retry()


def cancels():
    waiting = w.order.enqueue("cancelled")
    unstarted = w.echo.using(run_after=3600).enqueue()
    yield
    journal.until(lambda: waiting.status() == "waiting")
    for handle in (waiting, unstarted):
        assert handle.cancel()
        with pytest.raises(queues.WorkflowCancelled):
            results([handle])


def controls():
    yield
    w.serial.pause()
    commit()
    handle = w.echo.using(queue=w.serial).enqueue("resumed")
    assert handle.why().code == "paused"
    w.serial.resume()
    assert results([handle]) == ["resumed"]


def schedules():
    queues.set_schedule("yearly", w.tick, "0 0 1 1 *")
    new_year = timezone.now().replace(month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    Schedule.objects.filter(name="yearly").update(next_at=new_year)
    yield
    assert journal.until(lambda: journal.labels("tick")) == [new_year.isoformat()]
    before = timezone.now()
    assert before <= results([queues.trigger_schedule("yearly")])[0] <= timezone.now()


def rollbacks():
    with transaction.atomic(ALIAS):
        handle = w.echo.enqueue()
        transaction.set_rollback(True, ALIAS)
    with pytest.raises(queues.WorkflowNotFound):
        handle.status()
    yield
    if settings.DATABASES[ALIAS]["ATOMIC_REQUESTS"]:
        client = Client(raise_request_exception=False)
        assert client.get("/enqueue?value=rolled-back&fail").status_code == 500
        assert not WorkflowStatus.objects.filter(arguments__contains="rolled-back").exists()
        assert client.get("/wait/7").json()[0] == 7


def twins():
    async def round_trip(number):
        return await (await w.echo.aenqueue(number)).aresult(PATIENCE)

    async def many():
        return await asyncio.gather(*map(round_trip, range(10)))

    yield
    if settings.DATABASES[ALIAS]["AUTOCOMMIT"]:
        assert asyncio.run(many()) == list(range(10))


def admin():
    yield
    client = Client()
    client.force_login(User.objects.create_superuser("admin"))
    workflow = WorkflowStatus.objects.filter(name=w.order.name).first()
    pages = ["", "queue/", "queue/serial/change/", "worker/", "workflowstatus/"]
    pages += [
        f"workflowstatus/{workflow.id}/change/",
        f"worker/{Worker.objects.first().id}/change/",
    ]
    for page in pages:
        assert client.get(f"/admin/durable_queues/{page}").status_code == 200, page
    for command in ["status", "list", f"show {workflow.id}", "prune"]:
        call_command("queues", *command.split(), stdout=StringIO())
    assert w.three.stats().enqueued == 0


PARTS = [limits, order, keys, rates, matching, times, cancels, steps, failures]
PARTS += [controls, schedules, rollbacks, twins, admin]


def run():
    fleet = Fleet(Path(os.environ["JOURNAL"]))
    try:
        supervisor = fleet.launch(
            "--processes=2",
            poll=os.environ["POLL"],
            DJANGO_SETTINGS_MODULE=os.environ["DJANGO_SETTINGS_MODULE"],
        )
        parts = [part() for part in PARTS]
        for part in [*parts, *parts]:
            next(part, None)
            commit()
        supervisor.terminate()
        assert supervisor.wait(PATIENCE) == 0
        assert "Waiting for the database" not in supervisor.log
        failed = WorkflowStatus.objects.filter(failures__isnull=False).exclude(name=w.fail.name)
        assert not failed.exists()
    finally:
        fleet.close()
        connections.close_all()
