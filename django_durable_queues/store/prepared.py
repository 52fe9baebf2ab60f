"""Preparing the statements that a Django connection keeps repeating, which Django never does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import psycopg
from psycopg import generators
from psycopg.errors import InvalidSqlStatementName
from psycopg.pq import TransactionStatus

from .pipeline import Pipeline
from .sql import BEGIN, Row, Statement

# May give a statement to follow in the same round trip, as a transaction whose failure is ignored.
Then = Callable[[], Statement | None] | None

# A connection that lives for one request is not worth the two extra round trips.
WORTHWHILE_AFTER = 10

_uses: WeakKeyDictionary[psycopg.Connection[Any], int] = WeakKeyDictionary()
# None for a connection that cannot keep statements.
_pipelines: WeakKeyDictionary[psycopg.Connection[Any], Pipeline | None] = WeakKeyDictionary()
_in_own_transaction: WeakSet[psycopg.Connection[Any]] = WeakSet()

# A plan outlives the statistics that it was made from, which may say that a queue's table is tiny.
BY_INDEX = Statement(
    "SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)", {}
)


def is_pooled(raw: psycopg.Connection[Any]) -> bool:
    """A pooler invents the process id that it gives its clients."""
    return raw.execute("SELECT pg_backend_pid()").fetchone() != (raw.info.backend_pid,)


def assign(raw: psycopg.Connection[Any], pipeline: Pipeline | None) -> None:
    _pipelines[raw] = pipeline
    if pipeline:
        pipeline.send([Statement(BEGIN, {}), Statement("COMMIT", {})])
        pipeline.receive()


def pipeline_of(wrapper: Any) -> Pipeline | None:
    """Count a use of this connection. None if the statement must go through Django's cursor."""
    raw = wrapper.connection
    if raw is None or wrapper.execute_wrappers or wrapper.queries_logged:
        return None
    if wrapper.health_check_enabled and not wrapper.health_check_done:
        return None
    # The project may have discarded the statement, and finding that out would end a transaction.
    is_idle = wrapper.autocommit and raw.pgconn.transaction_status == TransactionStatus.IDLE
    if not (is_idle or (raw in _in_own_transaction and not wrapper.needs_rollback)):
        return None
    if raw in _pipelines:
        return None if raw.pgconn.pipeline_status else _pipelines[raw]
    _uses[raw] = uses = _uses.get(raw, 0) + 1
    if uses > WORTHWHILE_AFTER:
        with wrapper.wrap_database_errors:
            assign(raw, None if _discards(wrapper) or is_pooled(raw) else Pipeline(raw))
    return None


@contextmanager
def own_transaction(wrapper: Any, pipeline: Pipeline | None) -> Iterator[None]:
    """Begin one at READ COMMITTED, in place of psycopg, so that it costs no further round trip.

    A prepared BEGIN that still works shows that the other statements are there too.
    """
    raw = wrapper.connection
    if not pipeline or execute(wrapper, pipeline, Statement(BEGIN, {}), None) is None:
        with wrapper.wrap_database_errors:
            # A connection of our own may have a longer one.
            raw.pgconn.send_query(getattr(wrapper, "begin", BEGIN).encode())
            raw.wait(generators.execute(raw.pgconn))
    else:
        _in_own_transaction.add(raw)
    try:
        yield
    finally:
        _in_own_transaction.discard(raw)


def _discards(wrapper: Any) -> bool:
    """A pool's `reset` often drops every statement, and so does psycopg if it has its own."""
    pool = wrapper.settings_dict["OPTIONS"].get("pool")
    resets = isinstance(pool, dict) and pool.get("reset")
    return bool(resets) or wrapper.connection.prepare_threshold is not None


def execute(wrapper: Any, pipeline: Pipeline, statement: Statement, then: Then) -> list[Row] | None:
    """The statement's rows, or None if it has to be sent unprepared."""
    raw = wrapper.connection
    try:
        with wrapper.wrap_database_errors, raw.lock:
            pipeline.send([BY_INDEX, statement] if "WHERE" in statement.sql else [statement])
            if wrapper.autocommit and then and (following := then()):
                pipeline.send([following])
            try:
                rows: list[Row] | None = pipeline.receive()[-1]
            except psycopg.Error as error:
                _drain(pipeline)
                if not isinstance(error, InvalidSqlStatementName):
                    raise
                assign(raw, None)
                rows = None
            _drain(pipeline)
            return rows
    finally:
        if not raw.closed and raw.pgconn.pipeline_status:
            # Ctrl-C or the like has left it in the middle of a reply.
            with suppress(psycopg.Error):
                raw.cancel_safe()
            raw.close()
            wrapper.close()


def _drain(pipeline: Pipeline) -> None:
    if pipeline.unanswered:
        with suppress(psycopg.Error):
            pipeline.receive()
