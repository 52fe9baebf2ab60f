"""Bodies whose transactions meet those of other bodies and workers."""

from contextlib import suppress

from django.db import transaction

import django_durable_queues as dq
from django_durable_queues import step, workflow
from tests.support import journal

from .basic import echo, work


@workflow
def asks_for_the_same(gate):
    journal.pass_gate(gate)
    return echo.using(dedup_key="same", run_after=3600).enqueue().id


@step(atomic=True)
def match_in_a_step(gate):
    work.using(idempotency_key="match").enqueue("unused")
    journal.write("matched", None)
    journal.pass_gate(gate)


@workflow
def matches(gate):
    match_in_a_step(gate)


@workflow
def enqueues_in_a_transaction(gate):
    with transaction.atomic():
        child = echo.enqueue()
        journal.write("open", None)
        journal.pass_gate(gate)
    return child.id


@step
def report_in_a_transaction(gate):
    journal.write("step", None)
    journal.pass_gate(gate)
    with transaction.atomic():
        dq.write_stream("log", "line")


@workflow
def reports(gate):
    report_in_a_transaction(gate)


@step
def enqueue_late(gate):
    journal.write("step", None)
    journal.pass_gate(gate)
    echo.enqueue()


@workflow
def enqueues_in_a_step(gate):
    enqueue_late(gate)


@workflow
def gives_up_and_sleeps():
    with suppress(TimeoutError):
        dq.recv(timeout=1.5)
    dq.sleep(3600)


@workflow
def makes_endless_progress():
    dq.set_progress(float("nan"), 10)
