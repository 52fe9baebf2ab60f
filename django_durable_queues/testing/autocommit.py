"""Letting bodies commit inside a test's transaction, as they do in a worker.

Savepoints stand in for transactions. So a body can survive an IntegrityError, and its
`on_commit` callbacks run, while all that it writes is still rolled back after the test.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

from django.db import connections

from ..store.testing import FORGET_PATIENCE

SAVEPOINT = "durable_queues"


def postgresql_connections() -> list[Any]:
    opened = connections.all(initialized_only=True)
    return [each for each in opened if each.vendor == "postgresql" and each.connection]


@contextmanager
def autocommit() -> Iterator[None]:
    with ExitStack() as stack:
        for wrapper in postgresql_connections():
            if wrapper.in_atomic_block:
                stack.enter_context(_as_if_outside_a_transaction(wrapper))
        yield


@contextmanager
def _as_if_outside_a_transaction(wrapper: Any) -> Iterator[None]:
    wrapper.validate_no_broken_transaction()

    def send(*statements: str) -> None:
        with wrapper.wrap_database_errors:
            wrapper.connection.execute("; ".join(statements), prepare=False)

    release = wrapper.ops.savepoint_commit_sql(SAVEPOINT)
    rollback = partial(send, wrapper.ops.savepoint_rollback_sql(SAVEPOINT), release)
    begun = False

    def begin() -> None:
        nonlocal begun
        if not begun:
            send(wrapper.ops.savepoint_create_sql(SAVEPOINT))
            begun = True

    def end(how: Callable[[], None]) -> None:
        nonlocal begun
        if begun:
            how()
            begun = False

    def statement(execute: Callable[..., Any], *arguments: Any) -> Any:
        begin()
        if not wrapper.autocommit:
            return execute(*arguments)
        try:
            result = execute(*arguments)
        except BaseException:
            end(rollback)
            raise
        end(partial(send, release))
        return result

    outside: dict[str, Any] = {
        "autocommit": True,
        "in_atomic_block": False,
        "commit_on_exit": True,
        "atomic_blocks": [],
        "savepoint_ids": [],
        "run_on_commit": [],
        "_set_autocommit": lambda on: None if on else begin(),
        "_commit": partial(end, partial(send, release, FORGET_PATIENCE)),
        "_rollback": partial(end, rollback),
        # A body may tidy up with close_old_connections(), which would end the test's transaction.
        "close": lambda: None,
    }
    with patch.multiple(wrapper, **outside), wrapper.execute_wrapper(statement):
        yield
