import asyncio
import ctypes
import os
import signal
import subprocess
import sys
import time

from asgiref.sync import sync_to_async
from django.db import connection, transaction
from django.dispatch import receiver
from django.utils import timezone, translation

from django_durable_queues import WorkflowQueue, current, signals, workflow
from tests.app.models import Note
from tests.support import journal

# A worker with RELEASE=old stands for the code before a deploy.
OLD = os.environ.get("RELEASE") == "old"

heavy = WorkflowQueue("heavy", worker_concurrency=5)
limited = WorkflowQueue("limited", concurrency=10)
three = WorkflowQueue("three", concurrency=3)
both = WorkflowQueue("both", concurrency=5, worker_concurrency=2)
serial = WorkflowQueue("serial", concurrency=1)
mutex = WorkflowQueue("mutex", concurrency=1, ordered=False)
halting = WorkflowQueue("halting", concurrency=1, halt_on_failure=True)
changed = WorkflowQueue("changed", concurrency=2 if OLD else 6)


@workflow
def echo(value=None):
    return value


@workflow
async def aecho(value=None):
    return value


@workflow
def work(label, seconds=0, gate=None):
    with journal.span(label):
        time.sleep(seconds)
        journal.pass_gate(gate)
    return os.getpid()


@workflow
async def awork(label, seconds=0, gate=None):
    with journal.span(label):
        await asyncio.sleep(seconds)
        await journal.apass_gate(gate)
    return os.getpid()


@workflow(retries=2, backoff=0.05, retry_on=ValueError)
def flaky(label, failures, error="ValueError"):
    with journal.span(label):
        if current().attempt <= failures:
            raise {"ValueError": ValueError, "KeyError": KeyError}[error](
                f"try {current().attempt}"
            )
    return current().attempt


@workflow
def fail(message="boom", gate=None):
    """Succeeds only once its gate is open."""
    with journal.span(message):
        if not (gate and journal.is_open(gate)):
            raise ValueError(message)


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError("no text")


@workflow
def misbehave(how):
    match how:
        case "exit":
            sys.exit(3)
        case "interrupt":
            raise KeyboardInterrupt
        case "unprintable":
            raise Unprintable
        case "unstorable":
            return {"a": [object()]}
        case "atomic":
            transaction.atomic().__enter__()
            Note.objects.create(text=how)
        case "begin":
            connection.cursor().execute("BEGIN")
            Note.objects.create(text=how)
        case "bad sql":
            connection.cursor().execute("SELECT nonsense")
    return None


@workflow
async def amisbehave(how):
    if how == "exit in a task":
        await asyncio.create_task(amisbehave("exit"))
    if how == "cancels itself":
        asyncio.current_task().cancel()
        await asyncio.sleep(1)
    return await sync_to_async(misbehave.function)(how)


@workflow(max_recoveries=3)
def poison(neighbours):
    journal.until(lambda: len(journal.labels("start")) >= neighbours)
    journal.write("poison", "poison")
    os.kill(os.getpid(), signal.SIGKILL)


@workflow(max_recoveries=0)
def fragile(label, gate):
    return work(label, gate=gate)


@workflow
def note(text, gate=None):
    Note.objects.count()
    with journal.span(text):
        journal.pass_gate(gate)
    return Note.objects.create(text=text).pk


@workflow
async def anote(text, gate=None):
    await Note.objects.acount()
    with journal.span(text):
        await journal.apass_gate(gate)
    return (await Note.objects.acreate(text=text)).pk


@workflow
async def blocks_a_thread(label, gate):
    await asyncio.to_thread(work.function, label, gate=gate)


@workflow
def until_cancelled(label):
    with journal.span(label):
        journal.until(lambda: current().cancelled)


@workflow
def holds_the_gil(seconds):
    with journal.span("gil"):
        ctypes.PyDLL(None).sleep(seconds)


@workflow
def starts_subprocess():
    child = subprocess.Popen(["sleep", "100"])
    journal.write("subprocess", child.pid)
    child.wait()


@workflow
def changes_locale():
    before = [timezone.get_current_timezone_name(), translation.get_language()]
    timezone.activate("Asia/Tokyo")
    translation.activate("de")
    return before


@workflow(name="versioned" if OLD else "renamed", aliases=[] if OLD else ["versioned"])
def versioned(label, gate=None):
    work(label, gate=gate)
    return "old" if OLD else "new"


if not OLD:

    @workflow
    def only_new(label):
        return work(label)


if os.environ.get("OBSERVERS"):
    import logging

    class Raising(logging.Handler):
        def emit(self, record):
            raise RuntimeError("A log handler failed.")

    @receiver([signals.workflow_started, signals.workflow_finished])
    def observe(sender, handle, state="started", **kwargs):
        journal.write("signal", [sender.name, state, handle.status(), kwargs["attempt"]])
        raise RuntimeError("A receiver failed.")

    logging.getLogger("django_durable_queues").addHandler(Raising())
