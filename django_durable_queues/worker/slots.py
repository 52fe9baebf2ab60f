"""The worker's policy: how many slots to ask for, and from which queues. No database here."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..limits import Limits
from ..store.claim import Answer, Ask
from ..store.wake import WINDOW
from .pace import Pace

THREADS, COROUTINES = POOLS = ("threads", "coroutines")

# Each queue in a turn is one more statement. The others go first in the next turn.
QUEUES_PER_TURN = 4
# A worker leaves slots beyond its share of a queue to the others for this long. If they do not
# take them it does, and offers them again after the second span.
OFFER, KEEP = 0.02, 0.5
# How long claims start from the last one's marks before they search the whole line again.
MARKS_LAST = 0.1
# A large pool is filled by halves, so that one half runs while the other is being claimed.
LARGE_BATCH = 24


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
    last_turn: int = 0
    offered_at: float = -math.inf
    marks: str | None = None
    marks_until: float = 0
    pace: Pace = field(default_factory=Pace)
    since: float | None = None

    def room(self, now: float) -> float:
        """How many more this worker may ask for. Reaching its share starts an offer."""
        limit = self.limits.concurrency or math.inf
        local = self.limits.worker_concurrency, self.limits.host_concurrency
        cap = min([limit, *filter(None, local)])
        share = min(cap, math.ceil(limit / max(self.workers, 1)) if limit < math.inf else cap)
        if share <= self.running < cap and now - self.offered_at >= OFFER + KEEP:
            self.offered_at = now
        return (cap if OFFER <= now - self.offered_at < OFFER + KEEP else share) - self.running


class Slots:
    def __init__(self, threads: int, coroutines: int) -> None:
        self.free = {THREADS: threads, COROUTINES: coroutines}
        self.batch = {pool: max(math.ceil(n / 2), LARGE_BATCH) for pool, n in self.free.items()}
        self.queues: dict[str, Served] = {}
        self.ready: set[Served] = set()
        # When to look at a queue again: after a hint, or when a rate limit opens.
        self.timers: dict[str, float] = {}
        self.turns = 0
        self.busy: set[Served] = set()

    @property
    def holds_shared(self) -> bool:
        return any(queue.limits.shared for queue in self.busy)

    def wake(self, name: str) -> None:
        """The queue may have work, anywhere in its line."""
        if queue := self.queues.get(name):
            queue.marks_until, queue.since = 0, None
            self._look(queue)

    def hinted(self, name: str, now: float) -> None:
        """As `wake`, and once more when the hint's sender would send the next one."""
        self.wake(name)
        self.timers[name] = now + WINDOW

    def _look(self, queue: Served) -> None:
        queue.ready.update(POOLS)
        self.ready.add(queue)

    def take(self, name: str, pool: str) -> None:
        queue = self.queues[name]
        self.free[pool] -= 1
        queue.running += 1
        self.busy.add(queue)

    def release(self, name: str, pool: str) -> None:
        queue = self.queues[name]
        self.free[pool] += 1
        queue.running -= 1
        if not queue.running:
            self.busy.discard(queue)
        if queue.limits.shared:
            self._look(queue)

    def plan(self, now: float, most: float = math.inf) -> list[Ask]:
        """Share the free slots among the ready queues, first to those that run the least."""
        for name in [name for name, at in self.timers.items() if at <= now]:
            del self.timers[name]
            self.wake(name)
        pools = {pool for pool in POOLS if self.free[pool] > 0}
        room = {
            queue: space
            for queue in self.ready
            if not pools.isdisjoint(queue.ready) and (space := queue.room(now)) > 0
        }
        if not room:
            return []
        chosen = heapq.nsmallest(QUEUES_PER_TURN, room, key=lambda q: (q.running, q.last_turn))
        grants = {
            pool: _share(
                min(self.free[pool], self.batch[pool]),
                {q: room[q] for q in chosen if pool in q.ready},
            )
            for pool in POOLS
        }
        asks = []
        for queue in chosen:
            threads, coroutines = grants[THREADS][queue], grants[COROUTINES][queue]
            if total := int(min(threads + coroutines, room[queue], most)):
                most -= total
                self.turns += 1
                queue.last_turn = self.turns
                marks = queue.marks if now < max(queue.marks_until, queue.pace.until) else None
                asks.append(
                    Ask(
                        queue.name,
                        queue.limits,
                        queue.version,
                        threads,
                        coroutines,
                        total,
                        marks,
                        queue.since,
                    )
                )
        return asks

    def next_look(self, now: float) -> float:
        """When `plan` may ask for more though nothing has happened."""
        offers = [queue.offered_at + OFFER for queue in self.ready]
        return min([*self.timers.values(), *(end for end in offers if end > now)], default=math.inf)

    def answered(
        self, ask: Ask, answer: Answer, pools: Iterable[str], now: float, took: float = 0
    ) -> None:
        """Learn from a claim whose workflows are of these pools, and that took so many seconds."""
        queue = self.queues[ask.queue]
        queue.marks = answer.marks
        if ask.marks is None:
            queue.marks_until = now + MARKS_LAST
            queue.pace.note(took, now)
        got = len(answer.claimed)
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
            by_pool = Counter(pools)
            asked = {THREADS: ask.threads, COROUTINES: ask.coroutines}
            queue.ready -= {pool for pool in POOLS if by_pool[pool] < asked[pool]}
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


def _share(free: int, room: dict[Served, float]) -> Counter[Served]:
    """Level the queues' running counts as far as `free` slots and each one's room allow."""
    granted: Counter[Served] = Counter()
    while free > 0 and (open_ := [queue for queue in room if granted[queue] < room[queue]]):
        lowest = min(open_, key=lambda queue: queue.running + granted[queue])
        size = int(min(max(1, free // len(open_) ** 2), room[lowest] - granted[lowest]))
        granted[lowest] += size
        free -= size
    return granted
