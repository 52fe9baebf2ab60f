"""What a worker has yet to store, and storing it."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from django.db import DatabaseError

from ..durable.run import Saving, Waiting
from ..store import checkpoints, db, waits
from ..store.claim.asks import Answer, Ask, read
from ..store.claim.locks import locks
from ..store.claim.statement import claim
from ..store.connections.link import OUTAGE, Channel
from ..store.error import Error
from ..store.finish import failed, finish
from ..store.sql import Row, Statement
from .execution import Execution

# A checkpoint, or an execution that has its outcome.
type Item = Saving | Execution
# About the most that an error's text takes.
ERROR_BYTES = 50_000


class OutcomeRefused(Exception):
    pass


class Exchange(NamedTuple):
    """One transaction, which stores these items and then makes these claims."""

    savings: list[Saving]
    stopped: list[Execution]
    asks: Sequence[Ask]
    sent_at: float
    deadline: float


class Reply(NamedTuple):
    answers: list[tuple[Ask, Answer | None]]
    took: float = 0
    # Whether the answers came after their deadline.
    late: bool = False

    @property
    def resumes(self) -> bool:
        """Whether a workflow that it brings has run before."""
        return any(row.claim > 1 for _, answer in self.answers if answer for row in answer.claimed)


class Outbox:
    """An item is kept, in `items` or in `sent`, until a reply says that it is stored."""

    def __init__(
        self, worker: str, link: Channel, stored: Callable[[list[Execution], list[Row]], None]
    ) -> None:
        self.worker = worker
        self.link = link
        self.stored = stored
        self.items: list[Item] = []
        self.sent: deque[Exchange] = deque()
        # How many of the items go one by one, because the database refused them together.
        self.singly = 0

    @property
    def stopped(self) -> list[Execution]:
        return [item for item in self.items if isinstance(item, Execution)]

    @property
    def may_overlap(self) -> bool:
        """If checkpoints were refused and sent again, an outcome could have overtaken them."""
        return len(self.sent) == 1 and not (self.sent[0].savings or self.singly)

    def send(self, asks: Sequence[Ask] = (), deadline: float = math.inf) -> None:
        """Send a batch of items. The claims go along only if it leaves no item behind."""
        size = 1 if self.singly else _batch_size(self.items)
        batch, self.items = self.items[:size], self.items[size:]
        asks = () if self.items or self.singly else asks
        self.singly -= bool(self.singly)
        savings = [item for item in batch if isinstance(item, Saving)]
        stopped = [item for item in batch if not isinstance(item, Saving)]
        self.sent.append(Exchange(savings, stopped, asks, time.monotonic(), deadline))
        # A lone checkpoint locks one row and is safe to repeat, so it needs no lock before that.
        statements = [locks(self.worker, asks)] if stopped or asks or len(savings) > 1 else []
        if savings:
            statements.append(
                checkpoints.save((s.run.id, s.run.claim, s.checkpoint) for s in savings)
            )
        if stopped:
            statements += self._finishing(stopped)
        self.link.send([*statements, *(claim(self.worker, ask) for ask in asks)])

    def receive(self) -> Reply:
        """Act on the reply to the oldest exchange, and return what its claims found."""
        try:
            results = self.link.receive()
        except OUTAGE:
            raise
        except DatabaseError as error:
            self._refused(self.sent.popleft(), error)
            return Reply([])
        savings, stopped, asks, sent_at, deadline = self.sent.popleft()
        split = len(results) - len(asks)
        writes, claims = results[:split], results[split:]
        if savings:
            # They follow the locks, if there are any.
            held = set(writes[:2][-1])
            for saving in savings:
                saving.held = (saving.run.id, saving.run.claim) in held
            _wake(savings)
        if stopped:
            self.stored(stopped, writes[-1])
        answers = list(zip(asks, map(read, claims), strict=True))
        now = time.monotonic()
        return Reply(answers, now - sent_at, bool(asks) and now > deadline)

    def flush(self) -> None:
        while self.items:
            self.send()
            self.receive()

    def take_back(self) -> None:
        """The connection is lost, and with it the replies."""
        while self.sent:
            savings, stopped, *_ = self.sent.pop()
            self.items[:0] = [*savings, *stopped]
        self.singly = 0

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

    def _refused(self, exchange: Exchange, error: DatabaseError) -> None:
        """Narrow the fault down to one item, and fail only its workflow."""
        batch: list[Item] = [*exchange.savings, *exchange.stopped]
        if not batch:
            raise error
        if len(batch) == 1 and not exchange.asks:
            refusal = OutcomeRefused(f"The database refused to store an outcome: {error}")
            (item,) = batch
            if isinstance(item, Saving):
                item.held = refusal
                return _wake([item])
            if isinstance(item.error, OutcomeRefused):
                raise error
            item.error, item.halted, item.escapes = refusal, refusal, ()
            item.outcome = failed(*item.key, Error.of(refusal))
        self.items[:0] = batch
        self.singly += len(batch)
        return None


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
        size += len(content.result or "") + (0 if content.error is None else ERROR_BYTES)
        if size > db.MAX_BATCH_BYTES:
            return count
    return len(items)
