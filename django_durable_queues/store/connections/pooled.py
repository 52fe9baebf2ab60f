"""The pipeline behind a pooler, where each transaction may meet another server connection.

Planning a claim costs more than running it, so statements are still prepared. That is done in SQL,
which every pooler passes on, and a name is a hash of its text, so all clients can share it.
"""

import time
from collections import deque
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
    """A pooler may not follow two transactions at once, so the second waits for the first reply."""

    def __init__(self, raw: psycopg.Connection[Row], timeout: float, configure: Statement) -> None:
        super().__init__(raw, timeout)
        self.quote = Escaping(raw.pgconn).escape_literal
        self.configure = configure
        self.ask_until = 0.0
        # The transaction that is on its way, and how many commands come before its statements.
        self.pending: tuple[Sequence[Statement], int] | None = None
        self.replies: deque[list[list[Row]] | psycopg.Error] = deque()

    def send(self, statements: Sequence[Statement]) -> None:
        self._settle()
        all_statements = [self.configure, *statements]
        queries = [to_query(sql) for sql, _ in all_statements]
        before = [BEGIN.encode()]
        if time.monotonic() < self.ask_until or any(q.name not in self.prepared for q in queries):
            # The open transaction keeps the server connection that answered.
            present = {name.encode() for (name,) in self._run(*before, PREPARED)[1]}
            missing = {q.name: q.sql for q in queries if q.name not in present}
            before = [b"PREPARE %s AS %s" % each for each in missing.items()]
            self.prepared.update(query.name for query in queries)
        self._send(*before, *map(self._call, queries, all_statements, strict=True), b"COMMIT")
        self.pending = statements, len(before) + 1

    def has_reply(self) -> bool:
        return bool(self.replies) or super().has_reply()

    def receive(self) -> list[list[Row]]:
        if not self.replies:
            self._settle()
        if isinstance(reply := self.replies.popleft(), psycopg.Error):
            raise reply
        return reply

    def _settle(self) -> None:
        """Read the reply that is on its way, and keep it."""
        while self.pending:
            (statements, skipped), self.pending = self.pending, None
            results = self._read()
            try:
                self.replies.append(list(map(self._rows, results))[skipped:-1])
            except InvalidSqlStatementName:
                self._run(b"ROLLBACK")
                self.ask_until = time.monotonic() + ASK_FIRST
                self.send(statements)
            except psycopg.Error as error:
                self._run(b"ROLLBACK")
                self.replies.append(error)

    def _call(self, query: Query, statement: Statement) -> bytes:
        """EXECUTE takes no bound parameters."""
        texts = to_texts(query, statement.params)
        literals = b",".join(b"NULL" if text is None else self.quote(text) for text in texts)
        return b"EXECUTE %s" % query.name + b"(%s)" % literals * bool(literals)

    def _send(self, *commands: bytes) -> None:
        # One message each: in a single one, statement_timestamp() would date from before the locks.
        self.pgconn.enter_pipeline_mode()
        for command in commands:
            self.pgconn.send_query_params(command, None)
        self._sync()

    def _run(self, *commands: bytes) -> list[list[Row]]:
        self._send(*commands)
        return list(map(self._rows, self._read()))
