"""Running statements on the calling thread's connection to `DATABASE`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, ProgrammingError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.errors import SerializationFailure, UndefinedTable
from psycopg.pq import TransactionStatus

from .. import conf
from . import prepared
from .sql import Row, Statement

MAX_BATCH_BYTES = 4 * 2**20


def connection() -> BaseDatabaseWrapper:
    wrapper = connections[conf.get().database]
    # A system check says so too, but pytest and web servers run none.
    if wrapper.vendor != "postgresql":
        raise ImproperlyConfigured(
            f"Durable queues need PostgreSQL, but the database {wrapper.alias!r} is "
            f"{wrapper.display_name}."
        )
    return wrapper


def users_atomic() -> transaction.Atomic:
    """A transaction for the project's own code, at the isolation level that the project chose."""
    return transaction.atomic(using=conf.get().database)


@contextmanager
def atomic() -> Iterator[None]:
    """The store's locks and counts are written for READ COMMITTED, whatever the default is."""
    wrapper = connection()
    outermost = commits_alone()
    pipeline = prepared.pipeline_of(wrapper) if outermost else None
    with (
        users_atomic(),
        prepared.own_transaction(wrapper, pipeline) if outermost else nullcontext(),
    ):
        yield


def commits_alone() -> bool:
    """Whether no transaction is open, not even one that the test helpers hide from Django."""
    wrapper = connection()
    return wrapper.get_autocommit() and not _is_open(wrapper)


def is_conflict(error: BaseException) -> bool:
    """Whether a transaction was rolled back only so that a concurrent one could commit."""
    return isinstance(error.__cause__, SerializationFailure)


def in_transaction() -> bool:
    wrapper = connection()
    if wrapper.connection is None or wrapper.autocommit:
        return False
    # Under manual transaction management there is none between a commit and the next statement.
    return wrapper.in_atomic_block or _is_open(wrapper)


def _is_open(wrapper: BaseDatabaseWrapper) -> bool:
    return bool(wrapper.connection.pgconn.transaction_status != TransactionStatus.IDLE)


def in_users_transaction() -> bool:
    """As `in_transaction`, but the one in which a TestCase wraps its test does not count."""
    blocks: list[Any] = connection().atomic_blocks
    return not blocks[-1]._from_testcase if blocks else in_transaction()


def execute(
    sql: str,
    params: dict[str, Any] | None = None,
    prepare: bool = False,
    then: prepared.Then = None,
) -> list[Row]:
    """`prepare` is for a statement that only inserts, or finds its rows by key.

    `then` is called only if that one is prepared, and commits by itself.
    """
    wrapper = connection()
    try:
        if prepare and (pipeline := prepared.pipeline_of(wrapper)):
            rows = prepared.execute(wrapper, pipeline, Statement(sql, params or {}), then)
            if rows is not None:
                return rows
        with wrapper.cursor() as cursor:
            cursor.execute(sql, params)
            return cursor.fetchall() if cursor.description else []
    except ProgrammingError as error:
        if isinstance(error.__cause__, UndefinedTable):
            raise ImproperlyConfigured(missing_migrations()) from error
        raise
    except OperationalError as error:
        # A statement on its own runs at the server's default level, which may be SERIALIZABLE.
        if is_conflict(error) and wrapper.get_autocommit():
            with atomic():
                return execute(sql, params)
        raise


def missing_migrations() -> str:
    alias = conf.get().database
    flag = "" if alias == "default" else f" --database {alias}"
    return f"The migrations of durable_queues are not applied. Run: manage.py migrate{flag}"


def after_commit(action: Callable[[], object]) -> None:
    """Do something that only saves time or tells observers, and so must not fail the caller."""
    wrapper = connection()
    # Under manual transaction management Django cannot tell when the commit comes.
    if wrapper.in_atomic_block or wrapper.get_autocommit():
        wrapper.on_commit(action, robust=True)
