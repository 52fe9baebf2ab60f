"""What `testing` keeps in the database: its worker's row, and with that its clock.

The clock is as far ahead as that worker's heartbeat is past its start. So it goes back when the
test's data does, whether by a rollback or by a flush.
"""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db.models.functions import Now

from ..models import Worker
from . import db
from .sql import NOW, WORKER, Statement

WORKER_ID = "00000000-0000-4000-8000-000000000000"
# Longer than a test. Not endless, so that real workers reap the row that a shell leaves behind.
LEASE = timedelta(hours=1)

AHEAD = f"""
SELECT extract(epoch FROM heartbeat_at - started_at)::float8
FROM {WORKER} WHERE id = '{WORKER_ID}'
"""
# In seconds, since a day of the connection's time zone may have 23 or 25 hours.
ADVANCE = f"""
UPDATE {WORKER} SET heartbeat_at = heartbeat_at + %(seconds)s * interval '1 s',
    lease_expires_at = lease_expires_at + %(seconds)s * interval '1 s'
WHERE id = '{WORKER_ID}'
"""
OWN_QUERY = re.compile(
    rf"[\s(]*(SELECT|WITH|INSERT|UPDATE|DELETE)\b.*durable_queues_|SELECT {re.escape(NOW)}$",
    re.DOTALL,
)
READS_CLOCK = re.compile(re.escape(NOW), re.IGNORECASE)

# A claim's estimated cost can be high enough for the server to compile it, which takes longer.
NO_JIT = Statement("SET LOCAL jit = off", {})
# What a commit would have done to the patience of an atomic step.
FORGET_PATIENCE = "SET LOCAL idle_in_transaction_session_timeout = DEFAULT"


def keep_alive() -> None:
    Worker.objects.filter(id=WORKER_ID).update(lease_expires_at=Now() + LEASE)


def advance(seconds: float) -> None:
    db.execute(ADVANCE, {"seconds": seconds})
    # First, since `connection.execute_wrapper()` takes its own from the end.
    if _ahead not in (wrappers := db.connection().execute_wrappers):
        wrappers.insert(0, _ahead)


def _ahead(execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any) -> Any:
    """Move the clock in this package's queries, until the test that advanced it is over."""
    if isinstance(sql, str) and READS_CLOCK.search(sql) and OWN_QUERY.match(sql):
        wrapper = context["connection"]
        with wrapper.wrap_database_errors:
            (seconds,) = wrapper.connection.execute(AHEAD).fetchone() or [0]
        if seconds:
            sql = READS_CLOCK.sub(f"({NOW} + interval '{seconds:f} seconds')", sql)
        else:
            wrapper.execute_wrappers.remove(_ahead)
    return execute(sql, params, many, context)
