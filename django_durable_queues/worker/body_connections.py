"""Looking after the database connections of a thread that runs bodies.

They are kept from one body to the next whatever CONN_MAX_AGE says, since a new connection costs
more than most bodies do.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from traceback import walk_tb
from typing import Any

import psycopg
from django.db import Error, connections
from django.db.backends.signals import connection_created
from django.db.utils import DatabaseErrorWrapper
from django.dispatch import receiver
from psycopg.errors import DiskFull, IdleInTransactionSessionTimeout, ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus

from .. import conf
from ..store.connections.sessions import has_input, tcp_options
from .spoiling import is_spoiled, spoil

CLOSE_WHEN_IDLE = 60
CHECK_WHEN_IDLE = 0.02

DISCONNECTS = (psycopg.OperationalError, psycopg.InterfaceError, IdleInTransactionSessionTimeout)
NO_WRITES = (DiskFull, ReadOnlySqlTransaction)


class _Thread(threading.local):
    def __init__(self) -> None:
        # Each wrapper with the driver connections that it had since the last body ended.
        self.opened: dict[Any, list[Any]] = {}
        self.idle_since = 0.0


_thread = _Thread()


def configure() -> None:
    """A checkpoint commits by itself, so no transaction may open unasked around a body."""
    settings = connections.settings[conf.get().database]
    settings["AUTOCOMMIT"] = True
    # Nor may a body keep its slot for hours, waiting for a server that has vanished.
    settings["OPTIONS"] = tcp_options() | settings["OPTIONS"]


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
            or is_spoiled(wrapper.connection)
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
    if is_spoiled(wrapper.connection):
        wrapper.connection.pgconn.finish()  # Or a pool would keep it.
    with suppress(Error):
        wrapper.close()
    # A wrapper that is closed inside atomic() stays unusable, so the next body gets a new one.
    if wrapper.in_atomic_block and connections[wrapper.alias] is wrapper:
        del connections[wrapper.alias]


def outage(error: BaseException) -> str | None:
    """Say "lost" or "refused" if the error came of this thread's connection to `DATABASE`."""
    errors = list(_chain(error))
    if any(isinstance(each, DISCONNECTS) for each in errors):
        wrapper = connections[conf.get().database]
        if _broken(wrapper.connection):
            # Django announces no connection that breaks while it is being set up, yet keeps it.
            _thread.opened.setdefault(wrapper, [wrapper.connection])
        if any(map(_broken, _thread.opened.get(wrapper, ()))):
            return "lost"
        if wrapper.connection is None and wrapper.errors_occurred:
            return "refused"
    for each in errors:
        if isinstance(each.__cause__, NO_WRITES) and _alias(each) == conf.get().database:
            # After a failover, only a new connection reaches the server that takes writes.
            spoil(connections[conf.get().database].connection)
            return "lost"
    return None


def _alias(error: BaseException) -> str | None:
    """The database that an error came from, which only the frame that raised it knows."""
    for frame, _ in walk_tb(error.__traceback__):
        if frame.f_code is DatabaseErrorWrapper.__exit__.__code__:
            return str(frame.f_locals["self"].wrapper.alias)
    return None


def _chain(error: BaseException) -> Iterator[BaseException]:
    seen, pending = set(), [error]
    while pending:
        if id(each := pending.pop()) not in seen:
            seen.add(id(each))
            yield each
            pending += filter(None, [each.__cause__, each.__context__])
            pending += each.exceptions if isinstance(each, BaseExceptionGroup) else ()
