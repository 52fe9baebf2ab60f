"""Rows in states that would take real workers long to reach, and the pages that show them."""

import re
from datetime import timedelta
from html import unescape
from uuid import uuid4

from django.db.models.expressions import RawSQL
from django.utils import timezone

from django_durable_queues import arguments
from django_durable_queues.models import ENDED, Failure, Step, Worker, WorkflowStatus
from django_durable_queues.store.enqueue import new_ids
from django_durable_queues.store.sql import NEXT_POSITION

LOAD = "/admin/durable_queues/queue/"
WORKFLOWS = "/admin/durable_queues/workflowstatus/"
WORKERS = "/admin/durable_queues/worker/"
SCHEDULES = "/admin/durable_queues/schedule/"


def detail(row):
    return f"{WORKERS if isinstance(row, Worker) else WORKFLOWS}{row.id}/change/"


def anchor(html):
    """The text and the address of a link."""
    url, text = re.fullmatch('<a href="(.*)">(.*)</a>', html).groups()
    return unescape(text), unescape(url)


def ago(**length):
    return timezone.now() - timedelta(**length)


def add(count=1, state="enqueued", **fields):
    """Workflows in the order of their ids."""
    defaults = {
        "name": "job",
        "queue": "default",
        "arguments": arguments.encode([], {}),
        "position": RawSQL(NEXT_POSITION, ()),
        "due_at": ago(),
        "started_at": ago() if state == "running" else None,
        "finished_at": ago() if state in ENDED else None,
    }
    return WorkflowStatus.objects.bulk_create(
        WorkflowStatus(id=id, state=state, **defaults | fields) for id in sorted(new_ids(count))
    )


def add_failed(count=1, error="ValueError", message="bad", **fields):
    rows = add(count, "failed", **fields)
    Failure.objects.bulk_create(
        Failure(workflow=row, attempt=1, error_type=error, message=message, traceback="")
        for row in rows
    )
    return rows


def add_step(row, name, call="0", part=0, **fields):
    defaults = {"claim": 1, "branch": "", "fingerprint": "", "started_at": ago(seconds=1)}
    return Step.objects.create(workflow=row, name=name, call=call, part=part, **defaults | fields)


def states():
    return list(WorkflowStatus.objects.order_by("id").values_list("state", flat=True))


def add_worker(*queues, **fields):
    defaults = {
        "host": "web",
        "pid": 7,
        "workflows": {"job": {"pool": "threads"}},
        "lease_expires_at": ago(hours=-1),
    }
    served = {queue: {} for queue in queues}
    return Worker.objects.create(
        id=uuid4(), threads=4, coroutines=4, queues=served, **defaults | fields
    )
