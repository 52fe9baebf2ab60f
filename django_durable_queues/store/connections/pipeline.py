"""Several statements in one transaction and one round trip.

psycopg's own pipeline costs more than a batch of short bodies does, and cannot do other work
between sending and receiving. So this drives its libpq wrapper.
"""

import re
import select
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import psycopg
from psycopg.adapt import Transformer
from psycopg.errors import InvalidSqlStatementName, error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from ..db import Row, Statement
from . import sessions

PLACEHOLDER = re.compile(r"%\((\w+)\)s")
PREPARED = b"SELECT name FROM pg_prepared_statements"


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
    given = (params[name] for name in query.parameters)
    return [None if value is None else str(value).encode() for value in given]


class Pipeline:
    def __init__(self, raw: psycopg.Connection[Row]) -> None:
        self.raw, self.pgconn = raw, raw.pgconn
        self.loader = Transformer(raw)
        self.prepared: set[bytes] = set()
        self.timeout = sessions.patience()

    def run(self, statements: Sequence[Statement], sent: Callable[[], object]) -> list[list[Row]]:
        """Return each statement's rows. `sent` is called while the server works."""
        try:
            return self._run(statements, sent)
        except InvalidSqlStatementName:
            # After a rollback psycopg may deallocate all statements, not only its own.
            self.prepared = {name.encode() for (name,) in self.raw.execute(PREPARED, prepare=False)}
            return self._run(statements, sent)

    def _run(self, statements: Sequence[Statement], sent: Callable[[], object]) -> list[list[Row]]:
        pgconn = self.pgconn
        queries = [to_query(sql) for sql, _ in statements]
        for query in queries:
            if query.name not in self.prepared:
                pgconn.enter_pipeline_mode()
                pgconn.send_prepare(query.name, query.sql)
                self._exchange(lambda: None)
                self.prepared.add(query.name)
        pgconn.enter_pipeline_mode()
        for query, (_, params) in zip(queries, statements, strict=True):
            pgconn.send_query_prepared(query.name, to_texts(query, params))
        return [self._rows(result) for result in self._exchange(sent)]

    def _rows(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self.loader.set_pgresult(result)
        return self.loader.load_rows(0, result.ntuples, tuple)

    def _exchange(self, sent: Callable[[], object]) -> list[PGresult]:
        self.pgconn.pipeline_sync()
        while self.pgconn.flush():
            self._wait(select.POLLIN | select.POLLOUT)
        sent()
        results = list(self._results())
        self.pgconn.exit_pipeline_mode()
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise error_from_result(result)
        return results

    def _results(self) -> Iterator[PGresult]:
        ended = False
        while True:
            while self.pgconn.is_busy():
                self._wait(select.POLLIN)
            result = self.pgconn.get_result()
            if result is None and ended:
                raise psycopg.OperationalError(self.pgconn.get_error_message())
            if result is not None:
                if result.status == ExecStatus.PIPELINE_SYNC:
                    return
                yield result
            ended = result is None

    def _wait(self, events: int) -> None:
        poll = select.poll()
        poll.register(self.pgconn.socket, events)
        if not poll.poll(self.timeout * 1000):
            raise sessions.silent()
        self.pgconn.consume_input()
