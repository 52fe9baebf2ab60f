"""Each body takes a label first, and returns that with the claim that it ran under."""

import asyncio
import ctypes
import mmap
import os
import resource
import signal
import time
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import partial
from uuid import uuid4

import psutil
from django.db import connection

import django_durable_queues as queues
from django_durable_queues import Rate, WorkflowQueue, conf, current, step
from tests.chaos import records

# Each deploy raises it. Odd and even releases have different code.
CHANGED = int(os.environ.get("RELEASE", 0)) % 2
LEASE = conf.get().lease
VALUE = {"nul": "\0", "big": 10**30, (1, 2): {Decimal("0.10")}, "bytes": b"\xff"}

bulk = WorkflowQueue("bulk")
local = WorkflowQueue("local", worker_concurrency=2)
rated = WorkflowQueue("rated", rate_limit=Rate(10, 0.5))
limited = WorkflowQueue("limited", concurrency=3)
adjusted = WorkflowQueue("adjusted", concurrency=4)
hosted = WorkflowQueue("hosted", host_concurrency=2)
paired = WorkflowQueue("paired", partition_concurrency=2)
serial = WorkflowQueue("serial", concurrency=1)
keyed = WorkflowQueue("keyed", partition_concurrency=1)

# Faults come so thick that an innocent workflow can be near many crashes.
workflow = partial(queues.workflow, max_recoveries=1000)


def span(label):
    return records.span(label, current().claim)


def signed(label):
    return label, current().claim


@workflow(queue=bulk)
def nothing(label):
    records.write("ran", label)
    return signed(label)


@workflow(queue=bulk)
async def anothing(label):
    records.write("ran", label)
    return signed(label)


@workflow
def work(label, seconds):
    with span(label):
        time.sleep(seconds)
    return signed(label)


@workflow
async def awork(label, seconds):
    with span(label):
        await asyncio.sleep(seconds)
    return signed(label)


@workflow(retries=1, backoff=0.1)
def flaky(label):
    with span(label):
        if current().attempt == 1:
            raise ValueError("The first attempt fails.")
    return signed(label)


def _token(label, name):
    records.write("step", f"{label} {name}", current().claim)
    return uuid4().hex


def saw(label, name, token):
    """The step's checkpoint is stored by now."""
    records.write("saw", f"{label} {name}", f"{current().claim} {token}")


@step
def plain(label, name):
    time.sleep(0.01)
    return _token(label, name)


@step
async def aplain(label, name):
    await asyncio.sleep(0.01)
    return _token(label, name)


@step
def added(label):
    return _token(label, "added")


@step(atomic=True)
def book(label):
    token = _token(label, "book")
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO ledger VALUES (%s, %s)", [label, token])
    time.sleep(0.01)
    return token


@workflow
def stepped(label, value, pause):
    with span(label):
        assert value == VALUE
        saw(label, "first", plain(label, "first"))
        if CHANGED:
            saw(label, "added", added(label))
        saw(label, "book", book(label))
        queues.sleep(pause)
        saw(label, "last", plain(label, "last"))
    return signed(label)


@workflow
async def gathered(label):
    with span(label):
        tokens = await asyncio.gather(*(aplain(label, name) for name in "abc"))
        for name, token in zip("abc", tokens, strict=True):
            saw(label, name, token)
        await queues.asleep(1.1)
    return signed(label)


@workflow
def parent(label):
    with span(label):
        labels = [f"{label}/{n}" for n in range(3)]
        children = work.using(queue=limited).enqueue_many([(each, 0.005) for each in labels])
        assert [each for each, _ in queues.wait_all(children)] == labels
    return signed(label)


@workflow
def listener(label):
    with span(label):
        assert [queues.recv(), queues.recv()] == [1, 2]
    return signed(label)


@workflow
def mourn(id):
    records.write("ran", id)
    return signed(id)


@workflow(on_cancel=mourn)
def doomed(label):
    with span(label):
        queues.recv()


@queues.schedule("* * * * * *", catch_up="all")
@workflow
def tick(at):
    records.write("ran", label := str(int(at.timestamp())))
    return signed(label)


@workflow
def hold_the_gil(label):
    with span(label):
        if current().attempt == 1:
            ctypes.PyDLL(None).usleep(int(LEASE * 1.3e6))
    return signed(label)


@workflow(timeout=0.2)
def never_return(label):
    with span(label):
        time.sleep(10**6)


@contextmanager
def unlogged():
    """What Python prints with no memory left is garbled, and the checker could not judge it."""
    log, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(log, 2)
        os.close(log)
        os.close(nowhere)


@workflow
def exhaust_memory(label):
    before = resource.getrlimit(resource.RLIMIT_AS)
    blocks = []
    with span(label), unlogged():
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**26, -1))
        try:
            with suppress(OSError):
                while True:
                    blocks.append(mmap.mmap(-1, 2**18))
            time.sleep(0.1)
            raise MemoryError
        finally:
            blocks.clear()
            resource.setrlimit(resource.RLIMIT_AS, before)


@queues.workflow(max_recoveries=2)
def kill_the_process(label):
    with span(label):
        os.kill(os.getpid(), signal.SIGKILL)


@workflow
def echo(value):
    return value
