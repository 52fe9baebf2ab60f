"""The schema."""

from io import StringIO

import pytest
from django.core.management import call_command
from django.db import IntegrityError, connection

from django_durable_queues.models import WorkflowStatus
from tests.app.workflows.basic import echo


def test_the_migrations_match_the_models(db):
    out = StringIO()
    call_command("makemigrations", "durable_queues", dry_run=True, stdout=out)
    assert "No changes detected" in out.getvalue()


def test_the_migrations_can_be_reversed_and_applied_again(db):
    call_command("migrate", "durable_queues", "zero", verbosity=0)
    tables = connection.introspection.table_names()
    assert [table for table in tables if table.startswith("durable_queues")] == []
    call_command("migrate", "durable_queues", verbosity=0)
    assert echo.enqueue().status() == "enqueued"


@pytest.mark.parametrize(
    ("change", "constraint"),
    [
        ({"holds_turn": True}, "dq_one_turn"),
        ({"idempotency_key": "same"}, "dq_idempotency"),
        ({"state": "running"}, "dq_running_has_worker"),
    ],
)
def test_the_database_refuses_impossible_rows(db, change, constraint):
    echo.enqueue_many([(), ()])
    with pytest.raises(IntegrityError, match=constraint):
        WorkflowStatus.objects.update(**change)
