"""Preparing a statement that a connection keeps repeating, which Django never does."""

from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg.errors import InvalidSqlStatementName

# A connection that lives for one request is not worth the two extra round trips.
WORTHWHILE_AFTER = 10

_uses: WeakKeyDictionary[psycopg.Connection[Any], "count[int] | bool"] = WeakKeyDictionary()


def is_pooled(raw: psycopg.Connection[Any]) -> bool:
    """A pooler invents the process id that it gives its clients."""
    return raw.execute("SELECT pg_backend_pid()").fetchone() != (raw.info.backend_pid,)


def is_worthwhile(wrapper: Any) -> bool:
    """Count a use of this Django connection. False if anything watches Django's cursors."""
    raw = wrapper.connection
    if raw is None or wrapper.execute_wrappers or wrapper.queries_logged or wrapper.needs_rollback:
        return False
    if wrapper.health_check_enabled and not wrapper.health_check_done:
        return False
    if isinstance(uses := _uses.get(raw), bool):
        return uses
    if uses is None:
        _uses[raw] = count(1)
    elif next(uses) >= WORTHWHILE_AFTER:
        with wrapper.wrap_database_errors:
            _uses[raw] = not (_is_reset(wrapper) or is_pooled(raw))
    return False


def _is_reset(wrapper: Any) -> bool:
    """A pool's `reset` often runs DISCARD ALL, which only the newest psycopg notices."""
    pool = wrapper.settings_dict["OPTIONS"].get("pool")
    return isinstance(pool, dict) and bool(pool.get("reset"))


def execute(wrapper: Any, sql: str, params: dict[str, Any] | None) -> list[tuple[Any, ...]]:
    raw = wrapper.connection
    threshold, raw.prepare_threshold = raw.prepare_threshold, 0
    try:
        with wrapper.wrap_database_errors:
            try:
                cursor = psycopg.Cursor(raw).execute(sql, params)
            except InvalidSqlStatementName:
                # The project discards this session's statements. Only a transaction is lost by it.
                _uses[raw] = False
                if not raw.autocommit:
                    raise
                cursor = psycopg.Cursor(raw).execute(sql, params, prepare=False)
            return cursor.fetchall() if cursor.rownumber == 0 else []
    finally:
        raw.prepare_threshold = threshold
