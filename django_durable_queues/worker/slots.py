"""The worker's policy: how many slots to ask for, and from which queues. No database here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from ..limits import Limits
from ..store.claim.asks import Answer, Ask, Marks
from .pace import Pace

THREADS, COROUTINES = POOLS = ("threads", "coroutines")

# Each queue is one more statement. Those that are left out go first in the next cycle.
QUEUES_AT_ONCE = 4
# A worker leaves slots beyond its share of a queue to the others for this long. If they do not
# take them it does, and offers them again after the second span.
OFFER, KEEP = 0.02, 0.5
# How long claims start from the last one's marks before they search the whole line again.
MARKS_LAST = 0.1
# On a backlog a pool is filled by halves of at least this size, so that one half runs while the
# other is being claimed.
LARGE_BATCH = 8


@dataclass(eq=False)
class Served:
    """What a worker knows of one queue."""

    name: str
    limits: Limits = field(default_factory=Limits)
    version: int = 0
    workers: int = 1
    running: int = 0
    # The pools for which it may have work.
    ready: set[str] = field(default_factory=set)
    # The number of the last claim that asked it.
    last_asked: int = 0
    # Whether the last claim got all that it asked for.
    backlog: bool = False
    offered_at: float = -math.inf
    marks: Marks | None = None
    marks_until: float = 0
    pace: Pace = field(default_factory=Pace)
    since: float | None = None

    @property
    def may_overlap(self) -> bool:
        """A second claim pays only on a backlog, and could not know what a limit has left."""
        return self.backlog and not self.limits.locked

    def room(self, now: float) -> float:
        """How many more this worker may ask for. Reaching its share starts an offer."""
        limits, any_number = self.limits, math.inf
        cap = share = min(
            limits.concurrency or any_number,
            limits.worker_concurrency or any_number,
            limits.host_concurrency or any_number,
        )
        if limits.concurrency:
            share = min(cap, math.ceil(limits.concurrency / (self.workers or 1)))
        if share <= self.running < cap and now - self.offered_at >= OFFER + KEEP:
            self.offered_at = now
        return (cap if OFFER <= now - self.offered_at < OFFER + KEEP else share) - self.running

    def ask(self, threads: int, coroutines: int, total: int, now: float) -> Ask:
        marks = self.marks if now < max(self.marks_until, self.pace.until) else None
        return Ask(
            self.name, self.limits, self.version, threads, coroutines, total, marks, self.since
        )


_need = attrgetter("running", "last_asked")


class Slots:
    def __init__(self, threads: int, coroutines: int) -> None:
        self.free = {THREADS: threads, COROUTINES: coroutines}
        self.batch = {pool: max(math.ceil(n / 2), LARGE_BATCH) for pool, n in self.free.items()}
        self.queues: dict[str, Served] = {}
        self.ready: set[Served] = set()
        # When to look at a queue again, as when a rate limit opens.
        self.timers: dict[str, float] = {}
        self.claims = 0
        self.busy: set[Served] = set()

    @property
    def holds_shared(self) -> bool:
        return any(queue.limits.shared for queue in self.busy)

    def wake(self, name: str) -> None:
        """The queue may have work, anywhere in its line."""
        if queue := self.queues.get(name):
            queue.marks_until, queue.since = 0, None
            self._look(queue)

    def _look(self, queue: Served) -> None:
        queue.ready.update(POOLS)
        self.ready.add(queue)

    def take(self, name: str, pool: str, count: int = 1) -> None:
        queue = self.queues[name]
        self.free[pool] -= count
        queue.running += count
        self.busy.add(queue)

    def release(self, name: str, pool: str) -> None:
        queue = self.queues[name]
        self.free[pool] += 1
        queue.running -= 1
        if not queue.running:
            self.busy.discard(queue)
        if queue.limits.shared:
            self._look(queue)

    def plan(self, now: float, most: float = math.inf, sent: Sequence[Ask] = ()) -> list[Ask]:
        """Share the free slots among the ready queues, first to those that run the least.

        What has been `sent` and not yet answered counts as taken.
        """
        for name in [name for name, at in self.timers.items() if at <= now]:
            del self.timers[name]
            self.wake(name)
        free, coming = self.free.copy(), {}
        for ask in sent:
            free[THREADS] -= ask.threads
            free[COROUTINES] -= ask.coroutines
            coming[ask.queue] = ask.total
            most -= ask.total
        pools = {pool for pool in POOLS if free[pool] > 0}
        room: dict[Served, float] = {}
        for queue in sorted(self.ready, key=_need) if pools else ():
            if pools & queue.ready and (space := queue.room(now) - coming.get(queue.name, 0)) > 0:
                room[queue] = space
                if len(room) == QUEUES_AT_ONCE:
                    break
        if not room:
            return []
        if all(queue.may_overlap for queue in room):
            free = {pool: min(free[pool], self.batch[pool]) for pool in POOLS}
        threads, coroutines = (_share(free[pool], room, pool) for pool in POOLS)
        asks = []
        for queue in room:
            if total := int(min(threads[queue] + coroutines[queue], room[queue], most)):
                most -= total
                self.claims += 1
                queue.last_asked = self.claims
                asks.append(queue.ask(threads[queue], coroutines[queue], total, now))
        return asks

    def shortfall(self, asks: Sequence[Ask]) -> int | None:
        """How many slots must come free to ask for as much again. None if that must wait."""
        if sum(ask.total for ask in asks) < LARGE_BATCH:
            return None
        if not all(self.queues[ask.queue].may_overlap for ask in asks):
            return None
        threads = 2 * sum(ask.threads for ask in asks) - self.free[THREADS]
        coroutines = 2 * sum(ask.coroutines for ask in asks) - self.free[COROUTINES]
        return max(threads, coroutines)

    def next_look(self, now: float) -> float:
        """When `plan` may ask for more though nothing has happened."""
        offers = [queue.offered_at + OFFER for queue in self.ready]
        return min([*self.timers.values(), *(end for end in offers if end > now)], default=math.inf)

    def answered(
        self, ask: Ask, answer: Answer, pools: Sequence[str], now: float, took: float = 0
    ) -> None:
        """Take a slot of each of these pools for a claim, which lasted so many seconds."""
        queue = self.queues[ask.queue]
        for pool in set(pools):
            self.take(ask.queue, pool, pools.count(pool))
        queue.marks = answer.marks
        if ask.marks is None:
            queue.marks_until = now + MARKS_LAST
            queue.pace.note(took, now)
        got = len(answer.claimed)
        queue.backlog = got == ask.total
        if queue.backlog:
            # The claim that was on its way before this one may have come short.
            queue.ready.update(pools)
            self.ready.add(queue)
        queue.since = (ask.since or answer.now) if answer.more and not got else None
        if answer.again_in is not None:
            self.timers[ask.queue] = min(
                self.timers.get(ask.queue, math.inf), now + answer.again_in
            )
        if got >= answer.room:
            # Only a claim that a rate limit has stopped learns when that opens again.
            if not (got and ask.limits.rate_limit):
                queue.ready.clear()
        elif got < ask.total and not answer.more:
            asked = {THREADS: ask.threads, COROUTINES: ask.coroutines}
            queue.ready -= {pool for pool in POOLS if pools.count(pool) < asked[pool]}
            if now >= queue.marks_until:
                self._owe_search(queue)
        if not got:
            queue.offered_at = -math.inf
        if not queue.ready:
            self.ready.discard(queue)

    def _owe_search(self, queue: Served) -> None:
        """A pool has found no more beyond old marks, but there may be work before them."""
        if queue.ready:
            self.timers[queue.name] = min(self.timers.get(queue.name, math.inf), queue.pace.until)
        else:
            queue.marks = None
            self._look(queue)


def _share(free: int, room: dict[Served, float], pool: str) -> dict[Served, int]:
    """Level the queues' running counts as far as a pool's `free` slots and their room allow."""
    granted = dict.fromkeys(room, 0)
    open_ = [queue for queue in room if pool in queue.ready]
    while free > 0 and open_:
        lowest = min(open_, key=lambda queue: queue.running + granted[queue])
        size = int(min(max(1, free // len(open_) ** 2), room[lowest] - granted[lowest]))
        granted[lowest] += size
        free -= size
        if granted[lowest] >= room[lowest]:
            open_.remove(lowest)
    return granted
