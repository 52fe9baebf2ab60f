"""Workflows that tests run in their own process, so a list can record what they do."""

import asyncio
import itertools
import threading

from asgiref.sync import async_to_sync
from django.db import IntegrityError, close_old_connections, transaction
from django.utils import timezone

import django_durable_queues as dq
from django_durable_queues import step, workflow
from tests.app.models import Note

done = []
hanging = threading.Event()
numbers = itertools.count()


@step
def mark(label):
    done.append(label)
    return label


@step
async def amark(label):
    await Note.objects.acreate(text=label)
    done.append(label)
    return label


@step(atomic=True)
def note(text):
    Note.objects.create(text=text)
    if text == "bad":
        raise ValueError(text)


@step(retries=1, backoff=0.5)
def second_try():
    done.append("try")
    if done.count("try") == 1:
        raise ValueError("first try")


@workflow
def marks(*labels):
    done.append("body")
    return [mark(label) for label in labels]


@workflow
def notes():
    note("good")
    try:
        note("bad")
    except ValueError:
        return list(Note.objects.values_list("text", flat=True))


@workflow
async def branches():
    async def child():
        return await (await marks.aenqueue("child")).aresult()

    async def nap():
        await dq.asleep(600)
        return await amark("rested")

    seen = await Note.objects.acount()
    results = await asyncio.gather(dq.arecv(), child(), nap(), amark("at once"))
    return [seen > 0, *results]


@workflow
def bridges():
    return async_to_sync(amark)("bridged")


@workflow
def naps(seconds):
    before = dq.now()
    dq.sleep(seconds)
    return dq.now() - before


@workflow
def backs_off():
    second_try()


@workflow(retries=1, backoff=60, on_failure=marks)
def fails():
    raise KeyError("boom")


@workflow
def spins():
    raise dq.Retry


@workflow(timeout=0.01)
async def hangs():
    await asyncio.Event().wait()


@workflow
async def hangs_until_stopped():
    try:
        hanging.set()
        await asyncio.Event().wait()
    finally:
        await Note.objects.acreate(text="stopped")


@workflow
def wanders(how):
    if how == "arguments":
        mark(next(numbers))
    elif how == "path":
        (mark if next(numbers) % 2 else note)("x")
    else:
        mark.using(key=next(numbers))("x")


@workflow
def commits():
    first = Note.objects.create(text="first")
    try:
        Note.objects.create(pk=first.pk)
    except IntegrityError:
        done.append("survived")
    with transaction.atomic():
        transaction.on_commit(lambda: done.append("committed"))
        done.append("inside")
    close_old_connections()
    timezone.activate("Asia/Tokyo")


@workflow
def leaves_open():
    transaction.atomic().__enter__()
    Note.objects.create(text="lost")
