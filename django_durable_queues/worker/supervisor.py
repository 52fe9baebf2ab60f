"""The process that `runworkers` starts. It runs no body, so it is free to watch those that do."""

import math
import signal
import threading
import time

from .. import conf
from . import log
from .child import Child
from .options import GRACE, Options
from .spawn import describe_exit
from .upkeep import Upkeep

TICK = 0.05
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
        self.kill_at = math.inf
        self.start_at = 0.0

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
                time.sleep(TICK)
        finally:
            for child in self.children:
                child.kill()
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

    def tick(self) -> None:
        now = time.monotonic()
        if not self.upkeep.is_alive():
            raise SupervisorError("The supervisor can no longer renew leases.")
        if self.signals and self.kill_at == math.inf:
            self.drain(now)
        for child in self.children.copy():
            if (code := child.poll()) is not None:
                self.ended(child, code)
            elif child.killed:
                continue
            elif reason := self.reason_to_kill(child, now):
                child.kill()
                log.warning("Killed worker %s, because %s.", child.pid, reason)
            elif (due := child.vitals.timeout_at) and now > max(
                due, child.vitals.turned_at
            ) + GRACE:
                # As a crash, so that the body at fault comes to run alone.
                child.kill(blameless=False)
                log.warning("Killed worker %s, which a body holds up past its timeout.", child.pid)
        while (
            now >= self.start_at and sum(not c.vitals.retiring for c in self.children) < self.wanted
        ):
            self.children.append(child := Child(self.options))
            self.upkeep.changed.set()
            log.info("Started worker %s.", child.pid)

    def drain(self, now: float) -> None:
        self.wanted = 0
        self.kill_at = now + self.options.shutdown_timeout
        for child in self.children:
            child.vitals.drain = True
        log.info(
            "Draining: running workflows have %s s to finish. Signal again to stop at once.",
            f"{self.options.shutdown_timeout:g}",
        )

    def reason_to_kill(self, child: Child, now: float) -> str | None:
        if self.signals > 1:
            return "of a second signal"
        if now >= self.kill_at:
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
        elif self.options.burst and code == 0 and not crash and not vitals.retiring:
            self.wanted = max(0, self.wanted - 1)
