"""Ending the sessions of workers that are lost."""

from uuid import uuid4

import pytest
from django.db import OperationalError

from django_durable_queues.store import db
from django_durable_queues.store.connections import sessions
from tests.support.concurrent import uncommitted

pytestmark = pytest.mark.django_db(transaction=True)


def marked(worker):
    sql = f"SELECT {sessions.MARK} FROM (SELECT %(id)s::uuid) row(worker_id)"
    return uncommitted(lambda: db.execute(sql, {"id": worker}))


def test_only_a_lost_workers_transactions_are_ended_even_under_an_assumed_role():
    lost, other = str(uuid4()), str(uuid4())
    with marked(other), db.atomic():
        db.execute("SET LOCAL ROLE pg_checkpoint")
        with pytest.raises(OperationalError), marked(lost):
            sessions.end_marked(lost)
        assert db.execute("SELECT current_user") == [("pg_checkpoint",)]
