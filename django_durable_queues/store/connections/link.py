"""The connection of a dequeue loop or a supervisor, apart from those that bodies use."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import psycopg
from django.db import Error as DjangoError
from django.db import InterfaceError, InternalError, OperationalError, connections
from psycopg.errors import InvalidSqlStatementName

from ... import conf
from ...text import printable, shorten
from .. import db, prepared, wake
from ..pipeline import Pipeline
from ..sql import BEGIN, Row, Statement, to_json
from . import sessions
from .pooled import PooledPipeline

# Among internal errors are a server that is read-only, and one that has ended an idle transaction.
OUTAGE = (OperationalError, InterfaceError, InternalError)
RECONNECT_INTERVAL = 0.25

CONFIGURE = "SELECT count(set_config(key, value, %(local)s)) FROM json_each_text(%(settings)s)"


def _server_settings(lease: float) -> dict[str, object]:
    patience = int(lease * 1000 / 3)
    return {
        # A process that freezes while it holds a queue's row must not stop all the others.
        "idle_in_transaction_session_timeout": patience,
        "lock_timeout": patience,
        "tcp_user_timeout": int(lease * 1000),
        "default_transaction_isolation": "read committed",
        # Each statement is written for one index, and a queue's statistics are always stale.
        "enable_seqscan": "off",
        "enable_bitmapscan": "off",
        "plan_cache_mode": "force_generic_plan",
        "jit": "off",
    }


def _warn(text: str) -> None:
    with suppress(Exception):  # A log handler may need the database too.
        logging.getLogger("django_durable_queues").warning("%s", printable(shorten(text, 1000)))


class Channel(ABC):
    """Carries a worker's transactions, each in one round trip."""

    @abstractmethod
    def send(self, statements: Sequence[Statement]) -> None: ...

    @abstractmethod
    def receive(self) -> list[list[Row]]:
        """Each statement's rows, for the oldest transaction that is yet to be received."""

    def run(self, statements: Sequence[Statement]) -> list[list[Row]]:
        self.send(statements)
        return self.receive()


class Link(Channel):
    """Becomes this thread's connection to `DATABASE`, so the store's ORM calls use it too."""

    def __init__(self, role: str) -> None:
        config = conf.get()
        self.wrapper = connections[config.database] = sessions.separate(role)
        self.settings = to_json(_server_settings(config.lease))
        self.raw: psycopg.Connection[Row] | None = None
        self.pooled = False
        self.hints: set[str] = set()
        self.down_since: float | None = None

    def connect(self, listen: bool = False) -> None:
        self.wrapper.ensure_connection()
        raw = self.wrapper.connection
        # Behind a pooler, nothing that is set or listened for outlasts a transaction.
        with self.wrapper.wrap_database_errors:
            self.pooled = prepared.is_pooled(raw)
        if self.pooled:
            configure = Statement(CONFIGURE, {"settings": self.settings, "local": True})
            self.pipeline: Pipeline = PooledPipeline(raw, sessions.patience(), configure)
            literally = psycopg.ClientCursor(raw).mogrify(*configure)
            self.wrapper.begin = f"{BEGIN}; {literally}"
        else:
            self.pipeline = Pipeline(raw, sessions.patience())
            db.execute(CONFIGURE, {"settings": self.settings, "local": False})
            if listen:
                raw.add_notify_handler(lambda notice: self.hints.add(notice.payload))
                db.execute(f"LISTEN {wake.CHANNEL}")
        with self.wrapper.wrap_database_errors:
            prepared.assign(raw, None if self.pooled else self.pipeline)
        self.raw = raw

    def works(self) -> None:
        """Note a success. A server that refuses writes still accepts connections."""
        if self.down_since is not None:
            _warn(f"The database is back after {time.monotonic() - self.down_since:.1f} s.")
            self.down_since = None

    def drop(self, error: Exception) -> None:
        """Give up a connection that failed. The caller connects again when it wants to."""
        if self.down_since is None:
            self.down_since = time.monotonic()
            _warn(f"Waiting for the database: {' '.join(str(error).split())}")
        self.raw = None
        with suppress(DjangoError):
            self.wrapper.close()

    def send(self, statements: Sequence[Statement]) -> None:
        with self.wrapper.wrap_database_errors:
            self.pipeline.send(statements)

    def run(self, statements: Sequence[Statement]) -> list[list[Row]]:
        assert not self.pipeline.unanswered, "The reply would be another transaction's."
        return super().run(statements)

    def receive(self) -> list[list[Row]]:
        with self.wrapper.wrap_database_errors:
            try:
                results = self.pipeline.receive()
            except InvalidSqlStatementName as error:
                raise psycopg.OperationalError(f"The session has been reset: {error}") from error
        self.works()
        return results

    def has_reply(self) -> bool:
        """Whether `receive` would not have to wait."""
        with self.wrapper.wrap_database_errors:
            self.pipeline.pgconn.consume_input()
            return self.pipeline.has_reply()

    def fileno(self) -> int:
        assert self.raw is not None
        with self.wrapper.wrap_database_errors:
            return self.raw.fileno()

    def listen(self) -> None:
        """Read the hints that have arrived on the idle connection."""
        assert self.raw is not None
        with self.wrapper.wrap_database_errors:
            self.raw.pgconn.consume_input()
            self.pipeline.pass_on_notifications()
