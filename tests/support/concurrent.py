"""A second database connection, for tests of what transactions see and wait for."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from django.db import connection, connections, transaction

from tests.support.journal import until


def in_background(function):
    """Call the function on a connection of its own, and return a future."""

    def call():
        try:
            return function()
        finally:
            connections.close_all()

    executor = ThreadPoolExecutor(1)
    future = executor.submit(call)
    executor.shutdown(wait=False)
    return future


def elsewhere(function):
    """What the function returns on another connection."""
    return in_background(function).result(30)


@contextmanager
def uncommitted(function, commit=True):
    """Call the function in another connection's transaction, which ends with the block."""
    called, leaving, returned = Event(), Event(), []

    def hold():
        with transaction.atomic():
            try:
                returned.append(function())
            finally:
                called.set()
            leaving.wait()
            transaction.set_rollback(not commit)

    future = in_background(hold)
    try:
        assert called.wait(30)
        yield returned[0]
    finally:
        leaving.set()
        future.result(30)


def until_blocked(count=1):
    """Wait until this many connections are waiting for a lock."""

    def blocked():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()[0] >= count

    until(blocked)
