"""Several statements in one transaction and one round trip.

psycopg's own pipeline costs more than a batch of short bodies does, and cannot do other work
between sending and receiving. So this drives its libpq wrapper.
"""

import re
import select
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import psycopg
from psycopg.adapt import Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from .sql import Row, Statement

PLACEHOLDER = re.compile(r"%\((\w+)\)s")


class Query(NamedTuple):
    name: bytes
    sql: bytes
    parameters: list[str]


@lru_cache(maxsize=1024)
def to_query(sql: str) -> Query:
    """Number the placeholders. The server works out each parameter's type from its use."""
    names = list(dict.fromkeys(PLACEHOLDER.findall(sql)))
    text = PLACEHOLDER.sub(lambda match: f"${names.index(match[1]) + 1}", sql).encode()
    return Query(f"dq_{blake2b(text, digest_size=12).hexdigest()}".encode(), text, names)


def to_texts(query: Query, params: dict[str, object]) -> list[bytes | None]:
    given = map(params.__getitem__, query.parameters)
    texts = [None if value is None else str(value).encode() for value in given]
    for text in texts:
        if text and 0 in text:
            raise psycopg.DataError("A parameter holds NUL, at which libpq would cut it off.")
    return texts


def silent(seconds: float) -> psycopg.OperationalError:
    return psycopg.OperationalError(f"It has been silent for {seconds:g} s.")


class Pipeline:
    """Replies are received in the order that their transactions were sent."""

    def __init__(self, raw: psycopg.Connection[Row], timeout: float | None = None) -> None:
        self.pgconn = raw.pgconn
        self.loader = Transformer()
        self.timeout = timeout
        self.prepared: set[bytes] = set()
        # For each transaction that is yet to be received: the names that it prepares.
        self.unanswered: deque[list[bytes]] = deque()
        # What has come of the oldest one's reply.
        self.results: list[PGresult] = []
        self.complete = False

    def send(self, statements: Sequence[Statement]) -> None:
        calls = [(q := to_query(sql), to_texts(q, params)) for sql, params in statements]
        pgconn = self.pgconn
        pgconn.enter_pipeline_mode()
        self.unanswered.append(new := [])
        for (name, sql, _), _ in calls:
            if name not in self.prepared:
                pgconn.send_prepare(name, sql)
                self.prepared.add(name)
                new.append(name)
        for query, texts in calls:
            pgconn.send_query_prepared(query.name, texts)
        self._sync()

    def receive(self) -> list[list[Row]]:
        """Each statement's rows."""
        new = self.unanswered.popleft()
        results = self._read()
        for name, result in zip(new, results, strict=False):
            if result.status != ExecStatus.COMMAND_OK:
                self.prepared.discard(name)
        return list(map(self._rows, results))[len(new) :]

    def _sync(self) -> None:
        self.pgconn.pipeline_sync()
        while self.pgconn.flush():
            self._wait(select.POLLIN | select.POLLOUT)

    def has_reply(self) -> bool:
        """Whether the oldest reply is complete, from what has been read off the socket."""
        return self._gather()

    def _gather(self) -> bool:
        pgconn, results, ended = self.pgconn, self.results, False
        while not self.complete and not pgconn.is_busy():
            if (result := pgconn.get_result()) is None:
                if ended:
                    raise psycopg.OperationalError(pgconn.get_error_message())
            elif result.status == ExecStatus.PIPELINE_SYNC:
                self.complete = True
            else:
                results.append(result)
            ended = result is None
        return self.complete

    def _read(self) -> list[PGresult]:
        while not self._gather():
            self._wait(select.POLLIN)
        results, self.results, self.complete = self.results, [], False
        if not self.unanswered:
            self.pgconn.exit_pipeline_mode()
        self.pass_on_notifications()
        return results

    def pass_on_notifications(self) -> None:
        """Give psycopg's handlers those that libpq has read."""
        while notification := self.pgconn.notifies():
            if handler := self.pgconn.notify_handler:
                handler(notification)

    def _rows(self, result: PGresult) -> list[Row]:
        if count := result.ntuples:
            self.loader.set_pgresult(result)
            return self.loader.load_rows(0, count, tuple)
        if result.status == ExecStatus.FATAL_ERROR:
            raise error_from_result(result)
        return []

    def _wait(self, events: int) -> None:
        poll = select.poll()
        poll.register(self.pgconn.socket, events)
        if not poll.poll(self.timeout and self.timeout * 1000):
            raise silent(self.timeout or 0)
        self.pgconn.consume_input()
