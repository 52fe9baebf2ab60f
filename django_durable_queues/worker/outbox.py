"""What a worker has yet to store, and storing it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

from django.db import DatabaseError

from ..durable.run import Saving, Waiting
from ..store import checkpoints, db, waits
from ..store.claim import Ask, claim, locks
from ..store.connections.link import OUTAGE, Link
from ..store.db import Row, Statement
from ..store.finish import Error, failed, finish
from .execution import Execution

# A checkpoint, or an execution that has its outcome.
Item: TypeAlias = Saving | Execution


class OutcomeRefused(Exception):
    pass


class Outbox:
    def __init__(
        self, worker: str, link: Link, stored: Callable[[list[Execution], list[Row]], None]
    ) -> None:
        self.worker = worker
        self.link = link
        self.stored = stored
        # An item stays until a reply says that it is stored.
        self.items: list[Item] = []

    @property
    def stopped(self) -> list[Execution]:
        return [item for item in self.items if type(item) is Execution]

    def exchange(self, asks: Sequence[Ask] = ()) -> list[list[Row]]:
        """Store the items and make the claims, in one round trip. Return each claim's rows."""
        while (size := _batch_size(self.items)) < len(self.items):
            self._write(self.items[:size], ())
        return self._write(self.items[:], asks) if self.items or asks else []

    def _write(self, batch: list[Item], asks: Sequence[Ask]) -> list[list[Row]]:
        savings = [item for item in batch if isinstance(item, Saving)]
        stopped = [item for item in batch if not isinstance(item, Saving)]
        # A lone checkpoint locks one row and is safe to repeat, so it needs no lock before that.
        alone = len(savings) == 1 and not stopped and not asks
        statements = [] if alone else [locks(self.worker, asks)]
        if savings:
            statements.append(
                checkpoints.save((s.run.id, s.run.claim, s.checkpoint) for s in savings)
            )
        if stopped:
            statements += self._finishing(stopped)
        try:
            results = self.link.run([*statements, *(claim(self.worker, ask) for ask in asks)])
        except OUTAGE:
            raise
        except DatabaseError as error:
            return self._write_apart(batch, asks, error)
        del self.items[: len(batch)]
        if savings:
            held = set(results[0 if alone else 1])
            for saving in savings:
                saving.held = (saving.run.id, saving.run.claim) in held
            _wake(savings)
        if stopped:
            self.stored(stopped, results[len(statements) - 1])
        return results[len(statements) :]

    def _finishing(self, stopped: list[Execution]) -> list[Statement]:
        statements = []
        if escapes := [(*e.key, site) for e in stopped for site in e.escapes]:
            statements.append(checkpoints.escape(escapes))
        if waiting := [
            (*e.key, e.halted.groups)
            for e in stopped
            if isinstance(e.halted, Waiting) and (e.halted.groups or e.claim > 1)
        ]:
            statements.append(waits.suspend(waiting))
        return [*statements, finish(self.worker, (execution.outcome for execution in stopped))]

    def _write_apart(
        self, batch: list[Item], asks: Sequence[Ask], error: DatabaseError
    ) -> list[list[Row]]:
        """Find the item that the database refuses, and fail only its workflow."""
        if not batch:
            raise error
        if len(batch) == 1 and not asks:
            refusal = OutcomeRefused(f"The database refused to store an outcome: {error}")
            (item,) = batch
            if isinstance(item, Saving):
                item.held = refusal
                del self.items[0]
                _wake([item])
                return []
            if isinstance(item.error, OutcomeRefused):
                raise error
            item.error, item.halted, item.escapes = refusal, refusal, ()
            item.outcome = failed(*item.key, Error.of(refusal))
        for item in batch:
            self._write([item], ())
        return self._write([], asks) if asks else []


def _wake(savings: list[Saving]) -> None:
    by_loop = defaultdict(list)
    for saving in savings:
        by_loop[saving.loop].append(saving.wake)
    for loop, wakes in by_loop.items():
        if loop is None:
            _call_all(wakes)
        else:
            with suppress(RuntimeError):  # A loop of the body's own, which it has closed.
                loop.call_soon_threadsafe(_call_all, wakes)


def _call_all(wakes: list[Callable[[], object]]) -> None:
    for wake in wakes:
        wake()


def _batch_size(items: list[Item]) -> int:
    size = 0
    for count, item in enumerate(items, 1):
        content = item.checkpoint if isinstance(item, Saving) else item
        size += len(content.result or "") + (0 if content.error is None else 50_000)
        if size > db.MAX_BATCH_BYTES:
            return count
    return len(items)
