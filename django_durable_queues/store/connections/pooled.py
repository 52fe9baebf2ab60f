"""The pipeline behind a pooler, where each transaction may meet another server connection.

Planning a claim costs more than running it, so statements are still prepared. That is done in SQL,
which every pooler passes on, and a name is a hash of its text, so all clients can share it.
"""

import time
from collections.abc import Sequence

import psycopg
from psycopg.errors import InvalidSqlStatementName
from psycopg.pq import Escaping

from ..pipeline import Pipeline, Query, to_query, to_texts
from ..sql import BEGIN, Row, Statement

# A missing statement is an error in the server's log, so after one it asks first for this long.
ASK_FIRST = 1.0
PREPARED = b"SELECT name FROM pg_prepared_statements"


class PooledPipeline(Pipeline):
    """It carries one transaction at a time, which may take further round trips to prepare."""

    def __init__(self, raw: psycopg.Connection[Row], timeout: float, configure: Statement) -> None:
        super().__init__(raw, timeout)
        self.quote = Escaping(raw.pgconn).escape_literal
        self.configure = configure
        self.ask_until = 0.0
        self.unsent: Sequence[Statement] = ()

    def send(self, statements: Sequence[Statement]) -> None:
        self.unsent = statements

    def receive(self) -> list[list[Row]]:
        statements = [self.configure, *self.unsent]
        queries = [to_query(sql) for sql, _ in statements]
        calls = list(map(self._call, queries, statements, strict=False))
        if all(q.name in self.prepared for q in queries) and time.monotonic() >= self.ask_until:
            try:
                return self._run(BEGIN.encode(), *calls, b"COMMIT")[2:-1]
            except InvalidSqlStatementName:
                self.ask_until = time.monotonic() + ASK_FIRST
                self._run(b"ROLLBACK")
        # The open transaction keeps the server connection that answered.
        present = {name.encode() for (name,) in self._run(BEGIN.encode(), PREPARED)[1]}
        missing = {b"PREPARE %s AS %s" % (q.name, q.sql) for q in queries if q.name not in present}
        self.prepared.update(query.name for query in queries)
        return self._run(*missing, *calls, b"COMMIT")[len(missing) + 1 : -1]

    def _call(self, query: Query, statement: Statement) -> bytes:
        """EXECUTE takes no bound parameters."""
        texts = to_texts(query, statement.params)
        literals = b",".join(b"NULL" if text is None else self.quote(text) for text in texts)
        return b"EXECUTE %s" % query.name + b"(%s)" % literals * bool(literals)

    def _run(self, *commands: bytes) -> list[list[Row]]:
        # One message each: in a single one, statement_timestamp() would date from before the locks.
        self.pgconn.enter_pipeline_mode()
        for command in commands:
            self.pgconn.send_query_params(command, None)
        self._sync()
        return list(map(self._rows, self._read()))
