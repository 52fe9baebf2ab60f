"""Running executions and storing their outcomes. `Dequeuer` adds the claiming."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial

from django.db import DatabaseError

from .. import conf
from ..store import db
from ..store.claim import Ask, claim, locks
from ..store.finish import Error, failed, finish
from ..store.survey import Survey, survey
from . import threads
from .coroutines import Coroutines
from .events import Events
from .execution import Execution
from .inbox import Inbox
from .link import OUTAGE, RECONNECT_INTERVAL, Link
from .options import Options
from .slots import THREADS


class OutcomeRefused(Exception):
    pass


class Loop(ABC):
    def __init__(self, id: str, options: Options) -> None:
        self.id = id
        self.options = options
        self.link = Link("worker")
        self.inbox: Inbox[Execution] = Inbox()
        self.events = Events()
        self.threads = threads.Threads()
        self.running: dict[tuple[str, int], Execution] = {}
        # Executions that have stopped, and whose outcomes are not known to be stored.
        self.stopped: list[Execution] = []
        self.survey_at = 0.0

    @cached_property
    def coroutines(self) -> Coroutines:
        return Coroutines(self.options.coroutines, self.inbox.put)

    @abstractmethod
    def turn(self) -> float | None:
        """Do what there is to do. Return how long to sleep then, or None to exit."""

    @abstractmethod
    def connected(self) -> None:
        """Catch up with the database, which may hold more than the last reply said."""

    def run(self) -> None:
        while True:
            try:
                if self.link.raw is None:
                    self.link.connect(listen=True)
                    self.connected()
                    self.survey_at = 0
                if (pause := self.turn()) is None:
                    return self.events.flush()
                if (
                    pause > 0
                    and not self.link.hints
                    and self.inbox.sleep(pause, self.link.fileno())
                ):
                    self.link.receive()
            except OUTAGE as error:
                self.link.drop(error)
                time.sleep(RECONNECT_INTERVAL)
                self.collect()

    def start(self, executions: Sequence[Execution]) -> None:
        self.running.update((execution.key, execution) for execution in executions)
        on_threads = [execution for execution in executions if execution.pool == THREADS]
        self.threads.grow(min(len(self.running), self.options.threads) if on_threads else 0)
        for execution in on_threads:
            self.threads.jobs.put(partial(self.run_on_thread, execution))
        if len(on_threads) < len(executions):
            self.coroutines.start([e for e in executions if e.pool != THREADS])

    def run_on_thread(self, execution: Execution) -> None:
        threads.run(execution, self.inbox.put)

    def collect(self) -> list[Execution]:
        """Move executions that have stopped out of the inbox, and return those."""
        items = self.inbox.items
        collected = [items.popleft() for _ in range(len(items))]
        for execution in collected:
            del self.running[execution.key]
        self.stopped += collected
        return collected

    def exchange(self, asks: Sequence[Ask] = ()) -> list[list[db.Row]]:
        """Store the outcomes and make the claims, in one round trip. Return the claims' rows."""
        while (size := _batch_size(self.stopped)) < len(self.stopped):
            self._write(self.stopped[:size], ())
        return self._write(self.stopped[:], asks) if self.stopped or asks else []

    def _write(self, batch: list[Execution], asks: Sequence[Ask]) -> list[list[db.Row]]:
        statements = [locks(self.id, asks)]
        if batch:
            statements.append(finish(self.id, (execution.outcome for execution in batch)))
        try:
            results = self.link.run([*statements, *(claim(self.id, ask) for ask in asks)])
        except OUTAGE:
            raise
        except DatabaseError as error:
            return self._write_apart(batch, asks, error)
        if batch:
            del self.stopped[: len(batch)]
            self.stored(batch, dict(results[1]))
        return results[len(statements) :]

    def _write_apart(
        self, batch: list[Execution], asks: Sequence[Ask], error: DatabaseError
    ) -> list[list[db.Row]]:
        """Find the outcome that the database refuses, and fail only its workflow."""
        if len(batch) == 1 and not asks:
            (execution,) = batch
            if isinstance(execution.error, OutcomeRefused):
                raise error
            execution.error = OutcomeRefused(f"Its outcome could not be stored: {error}")
            execution.outcome = failed(*execution.key, Error.of(execution.error))
        elif not batch:
            raise error
        for execution in batch:
            self._write([execution], ())
        return self._write([], asks) if asks else []

    def stored(self, batch: list[Execution], states: dict[str, str]) -> None:
        self.events.finished(batch, states)

    def survey(self, queues: Sequence[str] = ()) -> Survey:
        """Read what there is to do, and pass on the cancels."""
        ((row,),) = self.link.run([survey(self.id, [id for id, _ in self.running], queues)])
        found = Survey(*row)
        self.survey_at = time.monotonic() + conf.get().poll_interval
        for execution in self.running.values() if found.cancelling else ():
            if execution.id in found.cancelling:
                execution.cancel()
        return found


def _batch_size(executions: list[Execution]) -> int:
    size = 0
    for count, execution in enumerate(executions, 1):
        size += len(execution.result or "") + (50_000 if execution.error else 0)
        if size > db.MAX_BATCH_BYTES:
            return count
    return len(executions)
