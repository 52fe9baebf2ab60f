"""Opening our own sessions, and ending those whose client has stalled."""

import select
import time
from collections.abc import Generator
from typing import Any

import psycopg

from ... import conf
from .. import db
from ..pipeline import silent
from ..sql import NOW

NAME = "durable_queues"

# A client that stops in the middle of a message leaves its session active, where none of the
# server's timeouts applies, and with its locks held.
END_STALLED = f"""
SELECT pid FROM pg_stat_activity
WHERE CASE WHEN application_name ^@ '{NAME} ' AND usename = current_user
    AND datname = current_database() AND state = 'active' AND wait_event_type = 'Client'
    AND state_change < {NOW} - %(lease)s * interval '1 second' / CASE WHEN pid IN (
        SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock'
    ) THEN 4 ELSE 1 END
THEN pg_terminate_backend(pid) END"""

# Marks a transaction as one of the worker that the selected workflow runs on.
MARK = f"pg_advisory_xact_lock_shared(hashtext('{NAME}'), hashtext(worker_id::text))"
END_MARKED = f"""
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND datname = current_database() AND usename = current_user
    AND (classid, objid, objsubid) = (hashtext('{NAME}')::oid, hashtext(%(worker)s)::oid, 2)
    AND pid <> pg_backend_pid()"""


def tcp_options() -> dict[str, int]:
    """For libpq, so that a server that has vanished is given up in about a lease."""
    lease = conf.get().lease
    return {
        "connect_timeout": max(2, int(lease / 3)),
        "keepalives_idle": max(1, int(lease / 3)),
        "keepalives_interval": max(1, int(lease / 10)),
        "tcp_user_timeout": int(lease * 1000),
    }


def patience() -> float:
    """How long a reply may take: more than a lock may, and little enough to save the lease."""
    return max(conf.get().lease / 2, 1)


def separate(role: str) -> Any:
    """A new connection, outside Django's pool and free of the project's transaction settings."""
    wrapper: Any = db.connection().copy()
    options = wrapper.settings_dict["OPTIONS"]
    options.pop("pool", None)
    options.pop("prepare_threshold", None)
    options["isolation_level"] = psycopg.IsolationLevel.READ_COMMITTED
    options["application_name"] = f"{NAME} {role}"
    wrapper.settings_dict |= {"AUTOCOMMIT": True, "OPTIONS": tcp_options() | options}
    connect = wrapper.get_new_connection
    wrapper.get_new_connection = lambda parameters: _impatient(connect(parameters))
    return wrapper


def _impatient(raw: Any) -> Any:
    """TCP cannot tell that a proxy which still acknowledges has stopped passing anything on."""
    wait = raw.wait

    def watched(exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        # psycopg resumes an exchange with the socket's events, or with none after an interval.
        try:
            wanted = next(exchange)
            deadline = time.monotonic() + patience()
            while True:
                late = time.monotonic() > deadline
                if ready := (yield wanted):
                    deadline = time.monotonic() + patience()
                elif late:
                    raw.pgconn.finish()
                    raise silent(patience())
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value

    raw.wait = lambda exchange, *args, **kwargs: wait(watched(exchange), *args, **kwargs)
    return raw


def end_stalled() -> int:
    """End our sessions whose client has stopped for a lease, or for less if others wait for it."""
    return _end(END_STALLED, {"lease": conf.get().lease})


def end_marked(worker: str) -> None:
    """End the transactions in which a lost worker's bodies have locked their workflows."""
    _end(END_MARKED, {"worker": worker})


def _end(sql: str, params: dict[str, object]) -> int:
    """A session belongs to the role that logged in, not to the one of `assume_role`."""
    with db.atomic():
        db.execute("SET LOCAL ROLE NONE")
        ended = len(db.execute(sql, params))
        db.connection().set_rollback(True)
    return ended


def has_input(driver: Any) -> bool:
    """An idle PostgreSQL connection hears nothing but a goodbye. Other kinds must be asked."""
    if not isinstance(driver, psycopg.Connection) or driver.closed:
        return driver is not None
    poll = select.poll()
    poll.register(driver, select.POLLIN)
    return bool(poll.poll(0))
