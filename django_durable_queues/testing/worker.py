"""A worker that is the test's own thread: the real claim and finish, one workflow at a time."""

import asyncio
import json
import math
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from asgiref.sync import sync_to_async

from ..api import registry
from ..durable.run import Saving, unheeded
from ..limits import Rate
from ..models import Queue
from ..store import db, testing
from ..store.claim.asks import Answer, Ask, Claimed
from ..store.claim.rates import windows
from ..store.connections.link import Channel
from ..store.expire import expire
from ..store.sql import Row, Statement
from ..store.survey import Survey, survey
from ..store.testing import WORKER_ID
from ..worker import observers
from ..worker.due import do_due
from ..worker.histories import read_histories
from ..worker.options import Options
from ..worker.outbox import Item, Outbox
from ..worker.registration import Registration
from .execution import InlineExecution

# Executions of one workflow in a row that may end without a new checkpoint.
MAX_REPEATS = 1000


class BorrowedLink(Channel):
    """Runs a worker's statements on the test's connection, from whichever thread has them."""

    def __init__(self) -> None:
        self.wrapper = db.connection()

    def send(self, statements: Sequence[Statement]) -> None:
        self.statements = statements

    def receive(self) -> list[list[Row]]:
        results = []
        at_home = db.connection() is self.wrapper
        self.wrapper.inc_thread_sharing()
        try:
            with db.atomic() if at_home else nullcontext(), self.wrapper.cursor() as cursor:
                for sql, params in [testing.NO_JIT, *self.statements]:
                    cursor.execute(sql, params)
                    results.append(cursor.fetchall() if cursor.description else [])
        finally:
            self.wrapper.dec_thread_sharing()
        return results[1:]


class InlineWorker:
    def __init__(self, replay: bool = False) -> None:
        registry.discover()
        self.replay = replay
        self.registration = Registration(WORKER_ID, Options(threads=1, coroutines=1))
        self.registration.register()
        testing.keep_alive()
        self.link = BorrowedLink()
        self.states: dict[str, str] = {}
        self.outbox = Outbox(
            WORKER_ID,
            self.link,
            lambda stopped, rows: self.states.update(row[:2] for row in rows),
        )
        self.storing = threading.Lock()
        self.deliveries: set[asyncio.Task[None]] = set()
        self.clock_offset = 0.0
        self.horizon: float | None = None
        self.previous: dict[str, InlineExecution] = {}
        self.repeats: Counter[str] = Counter()

    def work(self, queues: Collection[str] | None) -> Iterator[tuple[InlineExecution, str | None]]:
        """Yield each execution once its outcome is stored, with the state that it led to."""
        busy = True
        while busy:
            busy = False
            lines = {name for name, _ in self.catch_up().lines if queues is None or name in queues}
            served = lines.intersection(self.registration.queues)
            for queue in Queue.objects.filter(name__in=served).order_by("name"):
                for claimed in self.take(queue):
                    busy = True
                    yield self.execute(claimed)

    def catch_up(self, ticks: bool = False) -> Survey:
        """Do a worker's upkeep. Only `advance` fires schedules, so the real time fires none."""
        while True:
            expired = expire()
            found = Survey(*self.link.run([survey(WORKER_ID, [], ())])[0][0])
            if self.registration.learn(found.lines):
                self.registration.register()
            # A short wait must not end just because the workflows after it were slow. A replay's
            # interruptions are waits too, so there it may.
            if self.horizon is None or self.replay:
                self.horizon = found.now
            due = found._replace(
                due_in=found.due_in + found.now - self.horizon,
                tick_in=found.tick_in if ticks else math.inf,
            )
            done = do_due(self.link, due, self.registration.schedules)
            if not (expired or done.progressed or due.tick_in <= 0):
                return found

    def take(self, queue: Queue) -> list[Claimed]:
        limits = replace(
            queue.limits,
            rate_limit=_exact(queue.limits.rate_limit),
            partition_rate_limit=_exact(queue.limits.partition_rate_limit),
        )
        ask = Ask(queue.name, limits, queue.version, 1, 1, 1)
        while answer := self.answer(ask):
            self.clock_offset = (answer.now or 0) - time.monotonic()
            if answer.claimed or not answer.more:
                return answer.claimed
            ask.marks, ask.since = answer.marks, ask.since or answer.now
        # A body has changed the queue's limits.
        queue.refresh_from_db()
        return self.take(queue) if queue.version != ask.version else []

    def answer(self, ask: Ask) -> Answer | None:
        self.outbox.send([ask])
        ((_, answer),) = self.outbox.receive().answers
        return answer

    def execute(self, claimed: Claimed) -> tuple[InlineExecution, str | None]:
        execution = InlineExecution(self, claimed, self.registration.workflows[claimed.name])
        execution.replay, execution.previous = self.replay, self.previous.pop(claimed.id, None)
        read_histories(self.link, WORKER_ID, [execution])
        execution.run()
        self.store(execution)
        state = self.states.pop(claimed.id, None)
        observers.tell(execution, state)
        if self.replay:
            self.previous[claimed.id], execution.previous = execution, None
        self.repeats[claimed.id] = 0 if execution.progressed else self.repeats[claimed.id] + 1
        if self.repeats[claimed.id] >= MAX_REPEATS:
            raise RuntimeError(
                f"{claimed.name} has run again at once {MAX_REPEATS:,} times, so the queues would "
                "never be idle. Give its Retry or backoff a delay."
            ) from execution.error
        return execution, state

    def store(self, item: Item) -> None:
        with self.storing:
            self.outbox.items.append(item)
            self.outbox.flush()

    def submit(self, saving: Saving) -> None:
        if saving.wake is unheeded:
            # This may be the event loop's thread, so it goes with the next write.
            with self.storing:
                return self.outbox.items.append(saving)
        if saving.loop is None:
            return self.store(saving)
        # Not through the loop's task factory, which would make it a branch of the body.
        task = asyncio.Task(self.deliver(saving), loop=saving.loop)
        self.deliveries.add(task)
        return task.add_done_callback(self.deliveries.discard)

    async def deliver(self, saving: Saving) -> None:
        try:
            await sync_to_async(self.store)(saving)
        except Exception as error:
            saving.held = error
            saving.wake()

    def clock(self) -> tuple[float, float]:
        now = time.monotonic() + self.clock_offset
        return now, now


def _exact(rates: tuple[Rate, ...]) -> tuple[Rate, ...]:
    """Take off the margin that a claim adds to each window, so that `advance(per)` opens it."""
    held = (window["per"] for window in json.loads(windows(rates)))
    return tuple(
        Rate(r.limit, max(2 * r.per - per, 0.001)) for r, per in zip(rates, held, strict=True)
    )
