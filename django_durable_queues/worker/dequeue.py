"""The dequeue loop. Each turn stores the outcomes so far and claims work for the free slots."""

import math
import time
from collections import Counter
from threading import Thread

from .. import conf
from ..models import ENDED, Queue
from ..store import claim, schedules, waits, workers
from ..store.cancel import apply_cancels
from ..store.db import Row
from ..store.promote import promote
from ..store.wake import CHANGED, SURVEY, WINDOW, wake
from . import log, watchdog
from .execution import Execution
from .loop import Loop
from .membership import Membership
from .options import Options
from .pace import Pace
from .slots import Served, Slots
from .suspects import run_alone
from .vitals import Vitals

# How often to look while waiting for a lease to be renewed, a row's lock, or a burst to end.
RECHECK = 0.05
# How often to look for bodies that will not stop, whatever POLL_INTERVAL is.
WATCH = 0.5
MANY = 2**30


class Dequeuer(Loop):
    def __init__(self, id: str, options: Options, vitals: Vitals) -> None:
        super().__init__(id, options)
        self.vitals = vitals
        self.membership = Membership(id, options)
        self.slots = Slots(options.threads, options.coroutines)
        self.versions: int | None = None
        # By queue: the shared slots that it has freed and the work that it has put in line, less
        # what it has claimed. Other workers are told of what is left.
        self.freed: Counter[str] = Counter()
        self.survey_again = False
        self.survey_pace = Pace()
        # Whether nothing ran on its queues at the last survey, and it has claimed nothing since.
        self.quiet = False
        self.stuck = False
        self.watch_at = 0.0
        # When bodies begin to stop at their next step, so that none is cut off inside one.
        self.leave_at = math.inf
        # A claim that was sent on a connection since given up may reach the server at any time.
        self.reconcile_at = 0.0

    def turn(self) -> float | None:
        now = time.monotonic()
        self.collect()
        self.hear(now)
        if now >= self.watch_at:
            self.watch(now)
        if (self.vitals.drain or self.stuck) and not self.membership.draining:
            self.drain()
        if self.slots.ready:
            self.survey_at = max(self.survey_at, self.survey_pace.until)
        if now >= self.survey_at:
            self.catch_up()
        deadline = self.vitals.deadline
        may_claim = now < deadline and not self.membership.draining
        asks = self.slots.plan(now, self.claims_left) if may_claim else []
        sent_at = time.monotonic()
        answers = self.outbox.exchange(asks)
        took = time.monotonic() - sent_at
        self.launch()
        if asks and time.monotonic() > deadline:
            # The reply is older than the lease, so others may have been given these workflows.
            self.connected()
        else:
            for ask, rows in zip(asks, answers, strict=True):
                self.accept(ask, claim.read(rows), took)
        if self.freed:
            wake(+self.freed)
            self.freed = Counter()
        return 0 if asks else self.rest(may_claim, now)

    @property
    def claims_left(self) -> float:
        return (self.options.max_workflows or math.inf) - int(self.vitals.claims)

    def hear(self, now: float) -> None:
        hints, self.link.hints = self.link.hints, set()
        for hint in hints:
            if hint == SURVEY:
                self.survey_at, self.survey_again = 0, True
            elif hint == CHANGED:
                self.resolve()
                self.survey_at = min(self.survey_at, now + WINDOW)
            else:
                self.slots.hinted(hint, now)

    def collect(self) -> list[Execution]:
        collected = super().collect()
        for execution in collected:
            queue = execution.claimed.queue
            self.slots.release(queue, execution.pool)
            if self.slots.queues[queue].limits.shared:
                self.freed[queue] += 1
        self.vitals.holds_shared = self.slots.holds_shared
        if collected and self.vitals.timeout_at:
            self.note_timeouts()
        return collected

    def stored(self, stopped: list[Execution], rows: list[Row]) -> None:
        super().stored(stopped, rows)
        if any(news for _, _, news in rows):
            self.survey_at = 0
        for execution in stopped:
            # Where a workflow that has not ended will be seen again is for a survey to find.
            if execution.outcome["state"] not in ENDED or execution.suspect:
                self.survey_at = 0
                if execution.outcome["state"] == "enqueued":
                    self.freed[execution.claimed.queue] = MANY

    def accept(self, ask: claim.Ask, answer: claim.Answer | None, took: float) -> None:
        if answer is None:
            self.survey_at = self.survey_pace.until = 0
            return
        workflows = self.membership.workflows
        executions = [Execution(self, row, workflows[row.name]) for row in answer.claimed]
        self.read_histories(executions)
        for execution in executions:
            self.slots.take(ask.queue, execution.pool)
        if executions:
            self.quiet = False
            self.vitals.claims += len(executions)
            if self.claims_left <= 0:
                self.vitals.drain = True
            self.vitals.holds_shared = self.slots.holds_shared
            for execution in executions:
                if execution.suspect:
                    Thread(target=self.run_suspect, args=[execution], daemon=True).start()
                elif execution.timeout:
                    self.vitals.timeout_at = min(
                        self.vitals.timeout_at or math.inf, execution.stop_at
                    )
            self.start(executions)
        self.slots.answered(ask, answer, (e.pool for e in executions), time.monotonic(), took)
        if ask.queue in self.freed:
            self.freed[ask.queue] = min(self.freed[ask.queue], answer.room) - len(executions)

    def run_suspect(self, execution: Execution) -> None:
        run_alone(self.id, self.options, execution)
        self.inbox.put(execution)

    def catch_up(self) -> None:
        """Survey, and act on all that it found but the claiming."""
        began = time.monotonic()
        found = self.survey(self.membership.queues if self.options.burst else ())
        now = time.monotonic()
        self.survey_pace.note(now - began, now)
        if not found.registered:
            self.connected()
        elif self.membership.learn(found.lines):
            self.membership.register()
        if now >= self.reconcile_at:
            self.release_unknown()
        if found.versions != self.versions or self.slots.queues.keys() != set(
            self.membership.queues
        ):
            self.read_queues()
            self.versions = found.versions
        for queue, name in found.lines:
            if name in self.membership.workflows:
                self.slots.wake(queue)
        # What is overdue and cannot be done is locked by a caller, perhaps for minutes.
        least = RECHECK
        if "cancel" in found.requests and apply_cancels():
            least = WINDOW
        if "changed" in found.requests:
            self.resolve()
            least = WINDOW
        if found.due_in <= 0 and (queues := self.link.run([promote()])[0]):
            self.joined(queues)
            least = WINDOW
        if found.tick_in <= 0:
            schedules.fire(self.membership.schedules)
        pause = 0 if found.requests else min(found.due_in, found.tick_in, found.resume_in)
        self.survey_at = min(self.survey_at, now + (max(pause, WINDOW) if pause > 0 else least))
        if self.survey_again:
            self.survey_at, self.survey_again = min(self.survey_at, now + WINDOW), False
        self.quiet = found.idle

    def watch(self, now: float) -> None:
        self.note_timeouts()
        self.stuck = any(map(self.is_stuck, self.running.values()))
        self.watch_at = now + WATCH

    def note_timeouts(self) -> None:
        """Tell the supervisor, which can still act if a body never lets go of the GIL."""
        due = [e.stop_at for e in self.running.values() if e.timeout and not e.suspect]
        self.vitals.timeout_at = min(due, default=0)

    def resolve(self) -> None:
        self.joined(self.link.run(waits.resolve())[-1])

    def joined(self, rows: list[Row]) -> None:
        """Workflows have joined the lines of these queues."""
        for (queue,) in rows:
            self.freed[queue] = MANY
            self.slots.wake(queue)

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
        stopped = self.outbox.stopped
        held = self.release_unknown()
        # An outcome whose claim is over was stored by a transaction whose reply was lost.
        over = [execution for execution in stopped if execution.key not in held]
        self.outbox.items = [item for item in self.outbox.items if item not in over]
        stored = [e for e in over if not was_reaped and not e.suspect]
        self.stored(over, [(e.id, e.outcome["state"], True) for e in stored])

    def release_unknown(self) -> set[tuple[str, int]]:
        self.reconcile_at = time.monotonic() + conf.get().lease / 2
        known = {*self.running, *(e.key for e in self.outbox.stopped)}
        return workers.release_unknown(self.id, known)

    def drain(self) -> None:
        if not self.vitals.drain:
            log.warning(
                "A cancelled or timed-out body has not stopped, so this worker will be replaced."
            )
        self.vitals.retiring = self.membership.draining = True
        self.leave_at = time.monotonic() + self.options.shutdown_timeout / 2
        self.membership.register()

    def rest(self, may_claim: bool, now: float) -> float | None:
        """With nothing to claim: how long to sleep, or None to exit."""
        if self.membership.draining:
            if now >= self.leave_at:
                for execution in self.running.values():
                    execution.leaving = True
            if all(map(self.is_stuck, self.running.values())):
                return None
        elif self.options.burst and not self.running:
            if self.quiet and may_claim and not self.slots.timers:
                return None
            self.survey_at = min(self.survey_at, now + RECHECK)
        wake_at = self.slots.next_look(now) if may_claim else now + RECHECK
        return min(self.survey_at, wake_at, self.watch_at if self.running else math.inf) - now
