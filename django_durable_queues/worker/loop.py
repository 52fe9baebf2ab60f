"""Running executions and storing what they produce. `Dequeuer` adds the claiming."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial

from .. import conf
from ..durable.run import Saving, unheeded
from ..store.connections.link import OUTAGE, RECONNECT_INTERVAL, Link
from ..store.sql import Row
from ..store.survey import Survey, survey
from ..store.wake import WINDOW
from .clock import Clock
from .execution import Execution
from .inbox import Inbox
from .observers import Observers
from .options import GRACE, Options
from .outbox import Item, Outbox
from .pools import threads
from .pools.coroutines import Coroutines
from .slots import THREADS

POOLED_POLL = 0.1


class Loop(ABC):
    def __init__(self, id: str, options: Options) -> None:
        self.id = id
        self.options = options
        self.link = Link("worker")
        self.inbox: Inbox[Item] = Inbox()
        self.outbox = Outbox(id, self.link, self.stored)
        self.observers = Observers()
        self.threads = threads.Threads()
        self.running: dict[tuple[str, int], Execution] = {}
        self.survey_at = self.started_at = 0.0
        self.database_clock = Clock()

    @cached_property
    def coroutines(self) -> Coroutines:
        return Coroutines(self.options.coroutines, self.inbox)

    def submit(self, saving: Saving) -> None:
        self.inbox.put(saving)

    def clock(self) -> tuple[float, float]:
        return self.database_clock.read()

    @abstractmethod
    def cycle(self) -> float | None:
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
                if (pause := self.cycle()) is None:
                    self.give_up()
                    return self.observers.flush()
                if pause > 0 and not self.link.hints:
                    self.sleep(pause)
            except OUTAGE as error:
                self.link.drop(error)
                self.outbox.take_back()
                time.sleep(RECONNECT_INTERVAL)
                self.collect()

    def sleep(self, pause: float) -> None:
        """Behind a pooler no hint arrives, so it looks instead: sooner, the later it had work."""
        patience = (time.monotonic() - self.started_at) / 10 if self.link.pooled else math.inf
        patience = max(patience, WINDOW)
        if self.inbox.sleep(min(pause, patience), self.link.fileno()):
            self.link.listen()
        elif patience < pause and not self.inbox.items:
            self.survey_at = 0

    def start(self, executions: Sequence[Execution]) -> None:
        self.running.update({execution.key: execution for execution in executions})
        self.started_at = time.monotonic()
        here = [each for each in executions if not each.isolated]
        done = self.inbox.put
        if jobs := [partial(threads.run, each, done) for each in here if each.pool == THREADS]:
            self.threads.grow(min(len(self.running), self.options.threads))
            self.threads.submit(*jobs)
        if len(jobs) < len(here):
            self.coroutines.start([each for each in here if each.pool != THREADS])

    def collect(self) -> list[Execution]:
        """Move what has come in to the outbox, and return the executions that have stopped."""
        items = [self.inbox.items.popleft() for _ in range(len(self.inbox.items))]
        self.outbox.items += items
        stopped = [item for item in items if not isinstance(item, Saving)]
        for execution in stopped:
            del self.running[execution.key]
        return stopped

    def stored(self, stopped: list[Execution], rows: list[Row]) -> None:
        """`rows` are those that `finish` returned."""
        self.observers.finished(stopped, {id: state for id, state, _ in rows})

    def survey(self, queues: Sequence[str] = ()) -> Survey:
        """Read what there is to do, and pass on the cancels."""
        asked_at = time.monotonic()
        ((row,),) = self.link.run([survey(self.id, [id for id, _ in self.running], queues)])
        found = Survey(*row)
        self.database_clock.set(found.now, asked_at)
        interval = min(conf.get().poll_interval, POOLED_POLL if self.link.pooled else math.inf)
        self.survey_at = time.monotonic() + interval
        for execution in self.running.values() if found.cancelling else ():
            if execution.id in found.cancelling:
                execution.cancel()
        return found

    def is_stuck(self, execution: Execution) -> bool:
        now, grace = time.monotonic(), self.options.grace
        if execution.pool != THREADS and self.coroutines.blocked_for() > max(grace, GRACE):
            # A body that blocks the event loop takes the others on it along.
            on_loop = (each for each in self.running.values() if each.pool != THREADS)
            return any(now >= each.overdue_since + grace for each in on_loop)
        return now >= execution.overdue_since + grace

    def give_up(self) -> None:
        """Record the timeouts of steps that will not return, so that no replay hangs on them."""
        for execution in self.running.values():
            if step_due := execution.step_due:
                self.outbox.items.append(Saving(execution, step_due[1](), unheeded))
        self.outbox.flush()
