"""The dequeue loop. Each cycle stores the outcomes so far and claims work for the free slots."""

import math
import time
from collections.abc import Iterable, Sequence

from .. import conf
from ..models import ENDED, Queue
from ..store import workers
from ..store.claim.asks import Answer, Ask
from ..store.sql import Row
from ..store.wake import CHANGED, SURVEY, WINDOW, wake
from . import isolation, log, watchdog
from .due import do_due, end_waits
from .echoes import Echoes
from .execution import Execution
from .histories import read_histories
from .loop import Loop
from .options import Options
from .pace import Pace
from .process_info import ProcessInfo
from .registration import Registration
from .slots import Served, Slots

# How often to look while waiting for a lease to be renewed, a row's lock, or a burst to end.
RECHECK = 0.05
# How often to look for bodies that will not stop, whatever POLL_INTERVAL is.
WATCH = 0.5
MANY = 2**30


class Dequeuer(Loop):
    def __init__(self, id: str, options: Options, info: ProcessInfo) -> None:
        super().__init__(id, options)
        self.info = info
        self.registration = Registration(id, options)
        self.slots = Slots(options.threads, options.coroutines)
        self.versions: int | None = None
        # By queue: the shared slots that it has freed and the work that it has put in line, less
        # what it has claimed. Other workers are told of what is left.
        self.freed: dict[str, int] = {}
        self.echoes = Echoes()
        self.survey_pace = Pace()
        # Whether nothing ran on its queues at the last survey, and it has claimed nothing since.
        self.quiet = False
        self.stuck = False
        self.watch_at = 0.0
        # When bodies begin to stop at their next step, so that none is cut off inside one.
        self.leave_at = math.inf
        # A claim that was sent on a connection since given up may reach the server at any time.
        self.reconcile_at = 0.0

    def cycle(self) -> float | None:
        now = time.monotonic()
        self.collect()
        self.hear(now)
        if now >= self.watch_at:
            self.watch(now)
        if self.slots.ready:
            self.survey_at = max(self.survey_at, self.survey_pace.until)
        if (self.info.drain or self.stuck) and not self.registration.draining:
            self.receive_all()
            self.drain()
        if now >= self.survey_at:
            self.receive_all()
            self.catch_up()
        may_claim = now < self.info.deadline and not self.registration.draining
        unanswered = self.outbox.sent[0].asks if self.outbox.sent else ()
        asks = self.slots.plan(now, self.claims_left, unanswered) if may_claim else []
        if asks or self.outbox.items:
            self.outbox.send(asks, self.info.deadline)
            while self.outbox.sent and not self.wait_for_room():
                self.receive()
        else:
            self.receive_all()
        if self.freed and not self.outbox.items:
            self.tell_others()
        return 0 if asks or unanswered or self.outbox.items else self.rest(may_claim, now)

    def wait_for_room(self) -> bool:
        """While a large claim is on its way: True once a second can be made, False at its reply.

        With two on their way, the database works on one while the other's bodies run.
        """
        if not self.outbox.may_overlap:
            return False
        needed = self.slots.shortfall(self.outbox.sent[0].asks)
        while needed is not None and not self.link.has_reply():
            if not self.inbox.sleep(RECHECK, self.link.fileno(), needed):
                return len(self.inbox.items) >= needed
        return False

    def receive_all(self) -> None:
        """Nothing else can use the connection while a reply is outstanding."""
        while self.outbox.sent:
            self.receive()

    def receive(self) -> None:
        replies = [self.outbox.receive()]
        if self.outbox.sent and (replies[0].late or replies[0].resumes):
            replies.append(self.outbox.receive())
        if any(reply.late for reply in replies):
            # It is older than the lease, so others may have been given these workflows.
            self.connected()
            return
        for reply in replies:
            for ask, answer in reply.answers:
                self.accept(ask, answer, reply.took)

    def tell_others(self) -> None:
        if max(self.freed.values()) > 0:
            self.receive_all()
            wake([queue for queue, count in self.freed.items() if count > 0])
        self.freed.clear()

    @property
    def claims_left(self) -> float:
        return (self.options.max_workflows or math.inf) - int(self.info.claims)

    def hear(self, now: float) -> None:
        hints, self.link.hints = self.link.hints, set()
        if CHANGED in hints:
            self.receive_all()
            self.joined(end_waits(self.link))
        for hint in [*hints - {CHANGED}, *self.echoes.due(hints, now)]:
            if hint in (SURVEY, CHANGED):
                self.survey_at = 0
            else:
                self.slots.wake(hint)

    def collect(self) -> list[Execution]:
        collected = super().collect()
        for execution in collected:
            queue = execution.claimed.queue
            self.slots.release(queue, execution.pool)
            if self.slots.queues[queue].limits.shared:
                self.freed[queue] = self.freed.get(queue, 0) + 1
        self.info.holds_shared = self.slots.holds_shared
        if collected and self.info.timeout_at:
            self.note_timeouts()
        return collected

    def stored(self, stopped: list[Execution], rows: list[Row]) -> None:
        super().stored(stopped, rows)
        if any(news for _, _, news in rows):
            self.survey_at = 0
        for execution in stopped:
            # Where a workflow that has not ended will be seen again is for a survey to find.
            if execution.outcome["state"] not in ENDED or execution.isolated:
                self.survey_at = 0
                if execution.outcome["state"] == "enqueued":
                    self.freed[execution.claimed.queue] = MANY

    def accept(self, ask: Ask, answer: Answer | None, took: float) -> None:
        if answer is None:
            self.survey_at = self.survey_pace.until = 0
            return
        workflows = self.registration.workflows
        executions = [Execution(self, row, workflows[row.name]) for row in answer.claimed]
        for execution in executions:
            execution.isolated = isolation.is_needed(execution)
        read_histories(self.link, self.id, executions)
        self.slots.answered(ask, answer, [e.pool for e in executions], time.monotonic(), took)
        if ask.queue in self.freed:
            self.freed[ask.queue] = min(self.freed[ask.queue], answer.room) - len(executions)
        if executions:
            self.start(executions)

    def start(self, executions: Sequence[Execution]) -> None:
        info, self.quiet = self.info, False
        info.claims += len(executions)
        info.holds_shared = self.slots.holds_shared
        if self.claims_left <= 0:
            info.drain = True
        for execution in executions:
            if execution.isolated:
                isolation.start(self, execution)
            elif execution.timeout:
                info.timeout_at = min(info.timeout_at or math.inf, execution.stop_at)
        super().start(executions)

    def catch_up(self) -> None:
        """Survey, and act on all that it found but the claiming."""
        began = time.monotonic()
        found = self.survey(self.registration.queues if self.options.burst else ())
        now = time.monotonic()
        self.survey_pace.note(now - began, now)
        if not found.registered:
            self.connected()
        elif self.registration.learn(found.lines):
            self.registration.register()
        if now >= self.reconcile_at:
            self.release_unknown()
        if found.versions != self.versions or self.slots.queues.keys() != set(
            self.registration.queues
        ):
            self.read_queues()
            self.versions = found.versions
        for queue, name in found.lines:
            if name in self.registration.workflows:
                self.slots.wake(queue)
        done = do_due(self.link, found, self.registration.schedules)
        self.joined(done.queues)
        least = WINDOW if done.progressed else RECHECK
        pause = 0 if found.requests else min(found.due_in, found.tick_in, found.resume_in)
        self.survey_at = min(self.survey_at, now + (max(pause, WINDOW) if pause > 0 else least))
        self.quiet = found.idle

    def watch(self, now: float) -> None:
        self.note_timeouts()
        self.stuck = any(map(self.is_stuck, self.running.values()))
        self.watch_at = now + WATCH

    def note_timeouts(self) -> None:
        """Tell the supervisor, which can still act if a body never lets go of the GIL."""
        due = [e.stop_at for e in self.running.values() if e.timeout and not e.isolated]
        self.info.timeout_at = min(due, default=0)

    def joined(self, queues: Iterable[str]) -> None:
        """Workflows have joined the lines of these queues."""
        for queue in queues:
            self.freed[queue] = MANY
            self.slots.wake(queue)

    def read_queues(self) -> None:
        for row in Queue.objects.filter(name__in=self.registration.queues):
            served = self.slots.queues.setdefault(row.name, Served(row.name))
            served.limits, served.version, served.workers = row.limits, row.version, row.workers

    def connected(self) -> None:
        was_reaped = self.registration.register() and self.info.started
        self.info.started = True
        self.collect()
        if was_reaped:
            log.warning("This worker's lease expired, so its workflows went to other workers.")
            if self.info.holds_shared:
                watchdog.die(self.info)
        stopped = self.outbox.stopped
        held = self.release_unknown()
        # An outcome whose claim is over was stored by a transaction whose reply was lost.
        over = [execution for execution in stopped if execution.key not in held]
        self.outbox.items = [item for item in self.outbox.items if item not in over]
        stored = [e for e in over if not was_reaped and not e.isolated]
        self.stored(over, [(e.id, e.outcome["state"], True) for e in stored])

    def release_unknown(self) -> set[tuple[str, int]]:
        self.reconcile_at = time.monotonic() + conf.get().lease / 2
        known = {*self.running, *(e.key for e in self.outbox.stopped)}
        return workers.release_unknown(self.id, known)

    def drain(self) -> None:
        if not self.info.drain:
            log.warning(
                "A cancelled or timed-out body has not stopped, so this worker will be replaced."
            )
        self.info.retiring = self.registration.draining = True
        self.leave_at = time.monotonic() + self.options.shutdown_timeout / 2
        self.registration.register()

    def rest(self, may_claim: bool, now: float) -> float | None:
        """With nothing to claim: how long to sleep, or None to exit."""
        if self.registration.draining:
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
        watch_at = self.watch_at if self.running else math.inf
        return min(self.survey_at, wake_at, watch_at, self.echoes.next_at) - now
