"""Looking after the database connections of a thread that runs bodies.

They are kept from one body to the next whatever CONN_MAX_AGE says, since a new connection costs
more than most bodies do.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psycopg
from django.db import Error, connections
from django.db.backends.signals import connection_created
from django.dispatch import receiver
from psycopg.pq import TransactionStatus

from .. import conf
from ..store.sessions import has_input

CLOSE_WHEN_IDLE = 60
CHECK_WHEN_IDLE = 0.02


class _Thread(threading.local):
    def __init__(self) -> None:
        # Each wrapper with the driver connections that it had since the last body ended.
        self.opened: dict[Any, list[Any]] = {}
        self.idle_since = 0.0


_thread = _Thread()


def configure() -> None:
    """A checkpoint commits by itself, so no transaction may open unasked around a body."""
    connections.settings[conf.get().database]["AUTOCOMMIT"] = True


@receiver(connection_created)
def _remember(connection: Any, **kwargs: Any) -> None:
    drivers = _thread.opened.setdefault(connection, [])
    drivers[:] = [*filter(_broken, drivers[:1]), connection.connection]


def _broken(driver: Any) -> bool:
    return isinstance(driver, psycopg.Connection) and driver.broken


def before_body() -> None:
    """Drop the connections that the server has closed, so that no body meets one."""
    if _thread.opened and time.monotonic() - _thread.idle_since > CHECK_WHEN_IDLE:
        for wrapper in list(_thread.opened):
            if has_input(wrapper.connection) and not wrapper.is_usable():
                _discard(wrapper)


def after_body() -> str | None:
    """Tidy up. Return the alias of a connection whose open transaction had to be rolled back."""
    if not _thread.opened:
        return None
    left_open = None
    for wrapper, drivers in list(_thread.opened.items()):
        del drivers[:-1]
        wrapper.queries_log.clear()
        if _in_transaction(wrapper):
            left_open = wrapper.alias
            _discard(wrapper)
        elif (
            wrapper.connection is None
            or getattr(wrapper, "pool", None)
            or wrapper.autocommit != wrapper.settings_dict["AUTOCOMMIT"]
            or (wrapper.errors_occurred and not wrapper.is_usable())
        ):
            _discard(wrapper)
        wrapper.errors_occurred = False
    _thread.idle_since = time.monotonic()
    return left_open


def _in_transaction(wrapper: Any) -> bool:
    driver = wrapper.connection
    return wrapper.in_atomic_block or (
        isinstance(driver, psycopg.Connection)
        and driver.pgconn.transaction_status
        in (TransactionStatus.INTRANS, TransactionStatus.INERROR)
    )


def close_all() -> None:
    for wrapper in list(_thread.opened):
        _discard(wrapper)


def _discard(wrapper: Any) -> None:
    del _thread.opened[wrapper]
    with suppress(Error):
        wrapper.close()
    # A wrapper that is closed inside atomic() stays unusable, so the next body gets a new one.
    if wrapper.in_atomic_block and connections[wrapper.alias] is wrapper:
        del connections[wrapper.alias]


def outage(error: BaseException) -> str | None:
    """Say "lost" or "refused" if the error came of this thread's connection to `DATABASE`."""
    if any(isinstance(e, psycopg.OperationalError | psycopg.InterfaceError) for e in _chain(error)):
        wrapper = connections[conf.get().database]
        if any(map(_broken, _thread.opened.get(wrapper, ()))):
            return "lost"
        if wrapper.connection is None and wrapper.errors_occurred:
            return "refused"
    return None


def _chain(error: BaseException) -> Iterator[BaseException]:
    seen, pending = set(), [error]
    while pending:
        if id(each := pending.pop()) not in seen:
            seen.add(id(each))
            yield each
            pending += filter(None, [each.__cause__, each.__context__])
            pending += each.exceptions if isinstance(each, BaseExceptionGroup) else ()
