"""A process that keeps a backlog on every queue, and records what the database acknowledged."""

import os
import random
import signal
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

import django
from django.db import Error, connection, transaction
from django.db.models import Count

from tests.chaos import records

_batches = count()


def _new_batch():
    return f"{os.getpid()}-{next(_batches)}"


@contextmanager
def surviving():
    try:
        yield
    except Error:
        connection.close()
        time.sleep(0.1)


def insist(action):
    while True:
        with surviving():
            return action()


def submit(prepare, size=1, commit=True):
    """Enqueue in one transaction. If that raises, nobody knows whether it committed."""
    from django_durable_queues import enqueue_many

    batch = _new_batch()
    calls = [prepare(f"{batch}.{n}") for n in range(size)]
    records.write("asked" if commit else "rolled back", batch, size)
    with transaction.atomic():
        handles = enqueue_many(calls)
        transaction.set_rollback(not commit)
    if commit:
        records.write("acknowledged", batch, size)
    return handles


class Enqueuer:
    def __init__(self, seed):
        from tests.chaos.app import workflows

        self.app = workflows
        self.random = random.Random(seed)
        self.stopping = False
        self.adjust_at = 0

    def run(self, role, rest, bulk):
        """Between rests it adds `bulk` no-op workflows, or a few to each other queue."""
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "stopping", True))
        while not self.stopping:
            with surviving():
                self.flood(bulk) if role == "bulk" else self.top_up()
            if role == "control" and time.monotonic() > self.adjust_at:
                self.adjust()
            time.sleep(rest)

    @property
    def line(self):
        from django_durable_queues.models import WorkflowStatus

        return WorkflowStatus.objects.filter(state="enqueued")

    def flood(self, size):
        if self.line.filter(queue="bulk").count() < 2 * size:
            submit(self.random.choice([self.app.nothing, self.app.anothing]).prepare, size)

    def top_up(self):
        backlog = dict(self.line.values_list("queue").annotate(size=Count("*")))
        choice = self.random.choice
        for queue in ["local", "rated", "limited", "adjusted", "hosted", "paired"]:
            if backlog.get(queue, 0) < 15:
                submit(lambda label, queue=queue: self.simple(queue, label), 10, self.commits())
        for queue in ["serial", "keyed"]:
            if backlog.get(queue, 0) < 10:
                submit(lambda label, queue=queue: self.in_line(queue, label), 5, self.commits())
        if backlog.get("default", 0) < 10:
            choice([self.durable, self.message, self.cancel] * 4 + [self.slow])()

    def commits(self):
        return self.random.random() > 0.1

    def on(self, queue, workflow):
        key = self.random.choice("abc") if queue in ("paired", "keyed") else None
        return workflow.using(queue=queue, partition_key=key)

    def simple(self, queue, label):
        workflow = self.on(queue, self.random.choice([self.app.work, self.app.awork]))
        return workflow.using(priority=self.random.randrange(3)).prepare(
            label, self.random.uniform(0.02, 0.2)
        )

    def in_line(self, queue, label):
        app, luck = self.app, self.random.random()
        if luck < 0.15:
            return self.on(queue, app.flaky).prepare(label)
        if luck < 0.3:
            return self.on(queue, app.stepped).prepare(label, app.VALUE, 1.1 * (luck < 0.17))
        return self.on(queue, app.work).prepare(label, 0.02)

    def durable(self):
        app = self.app
        submit(lambda label: app.stepped.prepare(label, app.VALUE, 1.1), 3, self.commits())
        submit(self.random.choice([app.gathered, app.parent]).prepare)

    def message(self):
        from django_durable_queues import WorkflowFinished

        handle = self.for_certain(self.app.listener)
        for number in (1, 2):
            time.sleep(self.random.uniform(0, 0.05))
            with suppress(WorkflowFinished):
                insist(partial(handle.send, number, idempotency_key=number))

    def cancel(self):
        handle = self.for_certain(self.app.doomed)
        time.sleep(self.random.uniform(0, 0.05))
        insist(handle.cancel)

    def for_certain(self, workflow):
        """Enqueue again and again under one key, until an answer comes."""
        batch = _new_batch()
        records.write("asked", batch, 1)
        handle = insist(partial(workflow.using(idempotency_key=batch).enqueue, f"{batch}.0"))
        records.write("acknowledged", batch, 1)
        return handle

    def slow(self):
        """Long enough to be running still when its worker's lease has expired."""
        submit(lambda label: self.app.awork.prepare(label, 2.5 * self.app.LEASE))

    def adjust(self):
        limit = self.random.choice([1, 2, 6])
        records.write("overriding", "adjusted", limit)
        insist(lambda: self.app.adjusted.override(concurrency=limit))
        records.write("overridden", "adjusted", limit)
        self.adjust_at = time.monotonic() + 4 * self.app.LEASE


if __name__ == "__main__":
    django.setup()
    Enqueuer(sys.argv[1]).run(sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))
