import logging
import os

from django_durable_queues import WorkflowQueue, step, workflow
from tests.support import journal

accounts = WorkflowQueue("accounts", partition_concurrency=1)

hoard = []


@step
def divide(a, b):
    return a / b


@workflow
def divides(*divisors):
    return [divide(1, divisor) for divisor in divisors]


@workflow
def leaks(megabytes, gate=None):
    hoard.append(b"x" * megabytes * 10**6)
    journal.pass_gate(gate)
    return os.getpid()


@workflow
def chatters(text):
    logging.getLogger("shop").warning("%s", text)
