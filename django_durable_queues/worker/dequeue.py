"""The dequeue loop. Each turn stores the outcomes so far and claims work for the free slots."""

import math
import time

from ..models import Queue
from ..store import claim, workers
from ..store.cancel import apply_cancels
from ..store.promote import promote
from ..store.wake import SURVEY, WINDOW, wake
from . import log, watchdog
from .execution import Execution
from .loop import Loop
from .membership import Membership
from .options import Options
from .slots import Served, Slots
from .suspects import run_alone
from .vitals import Vitals

# How often to look while waiting for a lease to be renewed, or for a burst to end.
RECHECK = 0.05


class Dequeuer(Loop):
    def __init__(self, id: str, options: Options, vitals: Vitals) -> None:
        super().__init__(id, options)
        self.vitals = vitals
        self.membership = Membership(id, options)
        self.slots = Slots(options.threads, options.coroutines)
        self.versions: int | None = None
        # Shared queues with slots that this worker has freed and not filled again.
        self.freed: set[str] = set()
        self.survey_again = False
        # Whether nothing ran on its queues at the last survey, and it has claimed nothing since.
        self.quiet = False
        self.stuck_at = math.inf

    def turn(self) -> float | None:
        now = time.monotonic()
        self.collect()
        self.hear(now)
        if (self.vitals.drain or now >= self.stuck_at) and not self.membership.draining:
            self.drain()
        if now >= self.survey_at:
            self.catch_up()
        deadline = self.vitals.deadline
        may_claim = now < deadline and not self.membership.draining
        asks = self.slots.plan(now) if may_claim else []
        answers = self.exchange(asks)
        if asks and time.monotonic() > deadline:
            # The reply is older than the lease, so others may have been given these workflows.
            self.connected()
        else:
            for ask, rows in zip(asks, answers, strict=True):
                self.accept(ask, claim.read(rows))
        if self.freed:
            wake(self.freed)
            self.freed = set()
        return 0 if asks else self.rest(may_claim, now)

    def hear(self, now: float) -> None:
        hints = self.link.hints
        while hints:
            if (hint := hints.pop()) == SURVEY:
                self.survey_at, self.survey_again = 0, True
            else:
                self.slots.hinted(hint, now)

    def collect(self) -> list[Execution]:
        collected = super().collect()
        for execution in collected:
            queue = execution.claimed.queue
            self.slots.release(queue, execution.pool)
            if self.slots.queues[queue].limits.shared:
                self.freed.add(queue)
        self.vitals.holds_shared = self.slots.holds_shared
        return collected

    def stored(self, batch: list[Execution], states: dict[str, str]) -> None:
        super().stored(batch, states)
        for execution in batch:
            state = states.get(execution.id)
            if state == "enqueued":
                self.slots.wake(execution.claimed.queue)
                self.freed.add(execution.claimed.queue)
            elif state == "delayed":
                due = time.monotonic() + execution.outcome.get("delay", 0)
                self.survey_at = min(self.survey_at, due)

    def accept(self, ask: claim.Ask, answer: claim.Answer | None) -> None:
        if answer is None:
            self.survey_at = 0
            return
        workflows = self.membership.workflows
        executions = [Execution(claimed, workflows[claimed.name]) for claimed in answer.claimed]
        for execution in executions:
            self.slots.take(ask.queue, execution.pool)
        if executions:
            self.quiet = False
            self.vitals.holds_shared = self.slots.holds_shared
            self.start(executions)
        self.slots.answered(ask, answer, (e.pool for e in executions), time.monotonic())
        if ask.limits.shared and len(executions) >= answer.room:
            self.freed.discard(ask.queue)

    def run_on_thread(self, execution: Execution) -> None:
        if execution.suspect:
            run_alone(self.id, self.options, execution)
            self.inbox.put(execution)
        else:
            super().run_on_thread(execution)

    def catch_up(self) -> None:
        """Survey, and act on all that it found but the claiming."""
        found = self.survey(self.membership.queues if self.options.burst else ())
        now = time.monotonic()
        if not found.registered:
            self.connected()
        elif self.membership.learn(found.lines):
            self.membership.register()
        if found.versions != self.versions or self.slots.queues.keys() != set(
            self.membership.queues
        ):
            self.read_queues()
            self.versions = found.versions
        for queue, name in found.lines:
            if name in self.membership.workflows:
                self.slots.wake(queue)
        if found.requests:
            apply_cancels()
        if found.due_in is not None:
            self.survey_at = min(self.survey_at, now + max(found.due_in, WINDOW))
            if found.due_in <= 0:
                queues = [queue for (queue,) in self.link.run([promote()])[0]]
                self.freed.update(queues)
                for queue in queues:
                    self.slots.wake(queue)
        if self.survey_again:
            self.survey_at, self.survey_again = min(self.survey_at, now + WINDOW), False
        cancelled = [e.cancelled_at for e in self.running.values() if e.cancelled_at]
        self.stuck_at = min(cancelled, default=math.inf) + self.options.shutdown_timeout
        self.quiet = found.idle

    def read_queues(self) -> None:
        for row in Queue.objects.filter(name__in=self.membership.queues):
            served = self.slots.queues.setdefault(row.name, Served(row.name))
            served.limits, served.version, served.workers = row.limits, row.version, row.workers

    def connected(self) -> None:
        was_reaped = self.membership.register() and self.vitals.started
        self.vitals.started = True
        self.collect()
        if was_reaped:
            log.warning("This worker's lease expired, so its workflows went to other workers.")
            if self.vitals.holds_shared:
                watchdog.die(self.vitals)
        held = workers.release_unknown(self.id, {*self.running, *(e.key for e in self.stopped)})
        # An outcome whose claim is over was stored by a transaction whose reply was lost.
        over = [execution for execution in self.stopped if execution.key not in held]
        self.stopped = [execution for execution in self.stopped if execution.key in held]
        stored = [e for e in over if not was_reaped and not e.suspect]
        self.stored(over, {execution.id: execution.outcome["state"] for execution in stored})

    def drain(self) -> None:
        if not self.vitals.drain:
            log.warning("A cancelled workflow has not stopped, so this worker will be replaced.")
        self.vitals.retiring = self.membership.draining = True
        self.membership.register()

    def rest(self, may_claim: bool, now: float) -> float | None:
        """With nothing to claim: how long to sleep, or None to exit."""
        if self.membership.draining:
            grace = self.options.shutdown_timeout
            if all(e.cancelled_at and now - e.cancelled_at >= grace for e in self.running.values()):
                return None
        elif self.options.burst and not self.running:
            if self.quiet and may_claim:
                return None
            self.survey_at = min(self.survey_at, now + RECHECK)
        wake_at = self.slots.next_look(now) if may_claim else now + RECHECK
        return min(self.survey_at, wake_at) - now
