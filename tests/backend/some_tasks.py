"""Tasks outside any installed app, as a project keeps them beside its settings."""

import itertools
import os
import signal
from http import HTTPMethod, HTTPStatus

from django.db import transaction
from django.dispatch import receiver
from django.tasks import signals, task

import django_durable_queues as dq
from tests.app.workflows.inline import mark
from tests.support import journal

numbers = itertools.count()


@task
def add(a, b=0):
    return a + b


@task(queue_name="emails", priority=10)
async def echo(value):
    return (value,)


@task
def fail():
    raise KeyError("boom")


@task
def unserialisable():
    return {1}


@task
def status():
    return {HTTPMethod.GET: [HTTPStatus.OK, True]}


@task
async def astatus():
    return status.func()


def describe(context):
    result = context.task_result
    return [result.id, result.status, result.args, context.attempt, result.task.priority]


@task(takes_context=True)
def introspect(context, label):
    return describe(context)


@task(takes_context=True)
async def aintrospect(context, label):
    return describe(context)


@task(takes_context=True)
def second_time(context):
    add.enqueue(next(numbers))
    if context.attempt == 1:
        raise ValueError("first time")


@task
def durable():
    child = add.enqueue(1)
    mark("before")
    dq.sleep(60)
    return [mark("after"), child.id]


@task
def in_transactions():
    with transaction.atomic():
        add.enqueue(1)
        transaction.on_commit(lambda: add.enqueue(2))
    with transaction.atomic():
        add.enqueue(3)
        transaction.set_rollback(True)
    add.enqueue(1)


@task(backend="immediate")
def elsewhere():
    return "moved"


@task(takes_context=True)
def crashes_once(context):
    if context.attempt == 1:
        os.kill(os.getpid(), signal.SIGKILL)


@task
def always_crashes():
    os.kill(os.getpid(), signal.SIGKILL)


@task
def fails_at_once_elsewhere():
    fail.using(backend="immediate").enqueue()


if "JOURNAL" in os.environ and os.environ.get("DJANGO_SETTINGS_MODULE", "").endswith(
    "task_settings"
):

    @receiver(signals.task_finished)
    def finished(task_result, **kwargs):
        journal.write("finished", [task_result.id, task_result.status])
