"""The process that `runworkers` starts. It runs no body, so it is free to watch those that do."""

import math
import signal
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from ... import conf
from .. import log
from ..options import GRACE, Options
from ..spawn import describe_exit
from ..vitals import SOONEST
from .child import Child
from .heartbeat import HeartbeatFile
from .sources import Sources
from .upkeep import Upkeep

# The pause before replacing a worker that died while it was starting.
RESTART_DELAY = 1.0
# How long a stopping supervisor waits for the database to take back the workflows it cut off.
LAST_UPKEEP = 5.0


class SupervisorError(Exception):
    pass


class Supervisor:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.children: list[Child] = []
        self.upkeep = Upkeep(self.children.copy)
        self.wanted = options.processes
        self.signals = 0
        # Unlike an Event, it is safe to use from a signal handler.
        self.wakeups: SimpleQueue[None] = SimpleQueue()
        self.draining = False
        self.start_at = 0.0
        self.heartbeat = HeartbeatFile(options.heartbeat_file) if options.heartbeat_file else None
        self.sources = Sources() if options.reload else None

    def run(self) -> None:
        # Only the main thread can handle signals, and call_command may be on another.
        numbers = (
            [signal.SIGTERM, signal.SIGINT]
            if threading.current_thread() is threading.main_thread()
            else []
        )
        previous = {number: signal.signal(number, self.on_signal) for number in numbers}
        self.upkeep.start()
        try:
            while self.wanted or self.children:
                self.tick()
                self.sleep()
        finally:
            for child in self.children:
                child.kill()
            if self.heartbeat:
                self.heartbeat.remove()
            self.upkeep.stopping = True
            self.upkeep.changed.set()
            self.upkeep.join(LAST_UPKEEP)
            for number, handler in previous.items():
                signal.signal(number, handler)
        if self.upkeep.ended:
            log.warning("Other workers will recover what was cut off, once its lease expires.")
        log.info("Stopped.")

    def on_signal(self, *args: object) -> None:
        self.signals += 1
        self.wakeups.put(None)

    def sleep(self) -> None:
        exits_soon = self.options.burst or any(child.vitals.drain for child in self.children)
        pause = min((child.vitals.look_in for child in self.children), default=SOONEST)
        with suppress(Empty):
            self.wakeups.get(timeout=SOONEST if exits_soon else pause)

    def tick(self) -> None:
        now = time.monotonic()
        if not self.upkeep.is_alive():
            raise SupervisorError("The supervisor can no longer renew leases.")
        if self.signals and not self.draining:
            self.drain()
        if self.sources and self.wanted and (path := self.sources.changed()):
            log.info("Reloading, because %s changed.", path)
            self.start_at = 0
            for child in self.children:
                child.stop(self.options.shutdown_timeout)
        for child in self.children.copy():
            if self.wanted and not child.spent and (reason := self.reason_to_replace(child)):
                child.spent = child.vitals.drain = True
                log.info("Replacing worker %s, because %s.", child.pid, reason)
            if (code := child.poll()) is not None:
                self.ended(child, code)
            elif child.killed:
                continue
            elif reason := self.reason_to_kill(child, now):
                child.kill()
                log.warning("Killed worker %s, because %s.", child.pid, reason)
            elif (due := child.vitals.timeout_at) and now > max(due, child.vitals.alive_at) + GRACE:
                # As a crash, so that the body at fault comes to run alone.
                child.kill(blameless=False)
                log.warning("Killed worker %s, which a body holds up past its timeout.", child.pid)
        if self.heartbeat and any(c.vitals.started and not c.stopped_at for c in self.children):
            self.heartbeat.beat()
        while now >= self.start_at and self.lacks_a_worker():
            self.children.append(child := Child(self.options))
            self.upkeep.changed.set()
            log.info("Started worker %s.", child.pid)

    def lacks_a_worker(self) -> bool:
        # A spent worker lives as long as its longest body, so their number needs a bound.
        staying = sum(not (c.vitals.retiring or c.vitals.drain) for c in self.children)
        spent = sum(bool(c.spent or self.reason_to_replace(c)) for c in self.children)
        return staying < self.wanted and staying + spent < 2 * self.wanted

    def drain(self) -> None:
        self.wanted, self.draining = 0, True
        for child in self.children:
            child.stop(self.options.shutdown_timeout)
        log.info(
            "Draining: running workflows have %s s to finish. Signal again to stop at once.",
            f"{self.options.shutdown_timeout:g}",
        )

    def reason_to_replace(self, child: Child) -> str | None:
        claims, memory = child.vitals.claims, child.vitals.memory
        if claims >= (self.options.max_workflows or math.inf):
            return f"it has taken {claims:,} workflows"
        # Not before it has done some work, or too low a limit would let none be done.
        if claims and memory > (self.options.max_memory or math.inf):
            return f"it uses {memory / 1e6:,.0f} MB of memory"
        return None

    def reason_to_kill(self, child: Child, now: float) -> str | None:
        if self.signals > 1:
            return "of a second signal"
        if now >= child.kill_at:
            return "the shutdown timeout has passed"
        if child.vitals.drain and not child.vitals.started:
            return "it had not started yet"
        if child.vitals.overdue:
            return "its lease could not be renewed"
        if child.stopped_at is not None and now - child.stopped_at > conf.get().lease:
            return "it has been stopped for a whole lease"
        return None

    def ended(self, child: Child, code: int) -> None:
        self.children.remove(child)
        vitals = child.vitals
        # A body can exit with status 0 too, so only the worker's own word makes an exit clean.
        crash = None if vitals.blameless else f"Worker {child.pid} {describe_exit(code)}."
        self.upkeep.ended.append((child, crash))
        self.upkeep.changed.set()
        if crash:
            log.error("%s", crash)
        if crash and not vitals.started:
            if self.options.burst:
                raise SupervisorError("A worker could not start.")
            self.start_at = time.monotonic() + RESTART_DELAY
            if self.sources:
                self.start_at = math.inf
                log.warning("Waiting for the code to change.")
        elif self.options.burst and code == 0 and not crash and not vitals.retiring:
            self.wanted = max(0, self.wanted - 1)
