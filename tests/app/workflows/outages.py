"""The rows in tests/chaos/stored_rows.json belong to these workflows, so their names must stay."""

from django.db import connection

import django_durable_queues as queues
from django_durable_queues import Retry, step, workflow
from tests.app.models import Note
from tests.support import journal


@step(atomic=True)
def write(text):
    return Note.objects.create(text=text).text


@workflow
def write_later(text, gate):
    with journal.span(text):
        journal.pass_gate(gate)
        return write(text)


@workflow
def run_sql(*statements):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchone() if cursor.description else None


@step
def keep(value):
    journal.write("keep", None)
    return value


@step
def refuse():
    journal.write("refuse", None)
    raise KeyError("refused")


@workflow
def stop_in(state, value):
    """Gets no further than this state until the gate `upgraded` is open."""
    kept, caught = keep(value), None
    try:
        refuse()
    except KeyError as error:
        caught = error.args
    if state == "waiting":
        queues.recv()
    if not journal.is_open("upgraded"):
        if state == "running":
            journal.write("start", state)
            journal.pass_gate("upgraded")
        if state == "delayed":
            raise Retry(after=3600)
        if state == "failed":
            raise ValueError("Not yet.")
    return kept, caught
