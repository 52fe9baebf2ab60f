"""Rows that an earlier version stored, one in each state, still run to their end.

After a release, keep the file as it is. WRITE_STORED_ROWS=1 makes this test write it anew first.
"""

import json
import os
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection
from django.db.models.functions import Now

from django_durable_queues import Handle
from django_durable_queues.models import State, Worker, WorkflowStatus
from django_durable_queues.store import db
from django_durable_queues.store.sql import WORKER
from tests.app.workflows.outages import stop_in
from tests.support import journal
from tests.support.fleet import ROOT

FILE = Path(__file__).with_name("stored_rows.json")
MODELS = [
    model for model in apps.get_app_config("durable_queues").get_models() if model._meta.managed
]
VALUE = {
    (1, "a"): {Decimal("0.10")},
    "at": datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
    "$": [UUID(int=1), timedelta(days=1), b"\xff", "\0", 10**30, 0.1],
}


def states():
    return sorted(WorkflowStatus.objects.values_list("state", flat=True))


def write(fleet):
    supervisor = fleet.start("--queue=default", DURABLE_QUEUES_HOST="example")
    for state in State.values:
        queue = "serial" if state in ("enqueued", "cancelled") else "default"
        handle = stop_in.using(queue=queue, labels=[state]).enqueue(state, VALUE)
        if state == "cancelled":
            handle.cancel()
    journal.until(lambda: states() == sorted(State.values) and journal.read("start"))
    supervisor.kill_all()
    tables = {
        table: [row for (row,) in db.execute(f"SELECT row_to_json(t) FROM {table} t")]
        for table in sorted(model._meta.db_table for model in MODELS)
    }
    for worker in tables[WORKER]:
        worker["workflows"] = {stop_in.name: worker["workflows"][stop_in.name]}
    text = json.dumps({table: rows for table, rows in tables.items() if rows}, indent=1)
    FILE.write_text(text.replace(f"{ROOT}/", "") + "\n")
    db.execute(f"TRUNCATE {', '.join(tables)}")
    Path(os.environ["JOURNAL"], "journal").unlink()


def load():
    """Only the columns that there were then, so that later ones take their defaults."""
    for table, rows in json.loads(FILE.read_text()).items():
        columns = ", ".join(f'"{name}"' for name in rows[0] if name != "rank")
        db.execute(
            f"INSERT INTO {table} ({columns}) "
            f"SELECT {columns} FROM json_populate_recordset(NULL::{table}, %(rows)s)",
            {"rows": json.dumps(rows)},
        )
    for statement in connection.ops.sequence_reset_sql(no_style(), MODELS):
        db.execute(statement)


def test_rows_in_every_state_run_to_their_end(fleet):
    if os.environ.get("WRITE_STORED_ROWS"):
        write(fleet)
    load()
    assert states() == sorted(State.values)
    handles = {row.state: Handle(str(row.id)) for row in WorkflowStatus.objects.all()}
    WorkflowStatus.objects.filter(state="delayed").update(due_at=Now())
    Worker.objects.update(lease_expires_at=Now())
    handles["waiting"].send("go on")
    assert handles["failed"].retry()
    assert handles["cancelled"].retry()

    journal.open_gate("upgraded")
    fleet.start(lease=2, DURABLE_QUEUES_RETENTION="none")
    for handle in handles.values():
        assert handle.result(30) == (VALUE, ("refused",))
    # Only the two that had never started have steps left to run.
    assert len(journal.read("keep")) == len(journal.read("refuse")) == 2
