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
from ..process_info import SOONEST
from ..spawn import describe_exit
from .heartbeat import HeartbeatFile
from .sources import Sources
from .upkeep import Upkeep
from .worker_process import WorkerProcess

# The pause before replacing a worker that died while it was starting.
RESTART_DELAY = 1.0
# How long a stopping supervisor waits for the database to take back the workflows it cut off.
LAST_UPKEEP = 5.0


class SupervisorError(Exception):
    pass


class Supervisor:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.workers: list[WorkerProcess] = []
        self.upkeep = Upkeep(self.workers.copy)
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
            while self.wanted or self.workers:
                self.tick()
                self.sleep()
        finally:
            for worker in self.workers:
                worker.kill()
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
        exits_soon = self.options.burst or any(worker.info.drain for worker in self.workers)
        pause = min((worker.info.look_in for worker in self.workers), default=SOONEST)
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
            for worker in self.workers:
                worker.stop(self.options.shutdown_timeout)
        for worker in self.workers.copy():
            if self.wanted and not worker.spent and (reason := self.reason_to_replace(worker)):
                worker.spent = worker.info.drain = True
                log.info("Replacing worker %s, because %s.", worker.pid, reason)
            if (code := worker.poll()) is not None:
                self.ended(worker, code)
            elif worker.killed:
                continue
            elif reason := self.reason_to_kill(worker, now):
                worker.kill()
                log.warning("Killed worker %s, because %s.", worker.pid, reason)
            elif (due := worker.info.timeout_at) and now > max(due, worker.info.alive_at) + GRACE:
                # As a crash, so that the body at fault comes to run alone.
                worker.kill(on_purpose=False)
                log.warning("Killed worker %s, which a body holds up past its timeout.", worker.pid)
        if self.heartbeat and any(w.info.started and not w.stopped_at for w in self.workers):
            self.heartbeat.beat()
        while now >= self.start_at and self.lacks_a_worker():
            self.workers.append(worker := WorkerProcess(self.options))
            self.upkeep.changed.set()
            log.info("Started worker %s.", worker.pid)

    def lacks_a_worker(self) -> bool:
        # A spent worker lives as long as its longest body, so their number needs a bound.
        staying = sum(not (w.info.retiring or w.info.drain) for w in self.workers)
        spent = sum(bool(w.spent or self.reason_to_replace(w)) for w in self.workers)
        return staying < self.wanted and staying + spent < 2 * self.wanted

    def drain(self) -> None:
        self.wanted, self.draining = 0, True
        for worker in self.workers:
            worker.stop(self.options.shutdown_timeout)
        log.info(
            "Draining: running workflows have %s s to finish. Signal again to stop at once.",
            f"{self.options.shutdown_timeout:g}",
        )

    def reason_to_replace(self, worker: WorkerProcess) -> str | None:
        claims, memory = worker.info.claims, worker.info.memory
        if claims >= (self.options.max_workflows or math.inf):
            return f"it has taken {claims:,} workflows"
        # Not before it has done some work, or too low a limit would let none be done.
        if claims and memory > (self.options.max_memory or math.inf):
            return f"it uses {memory / 1e6:,.0f} MB of memory"
        return None

    def reason_to_kill(self, worker: WorkerProcess, now: float) -> str | None:
        if self.signals > 1:
            return "of a second signal"
        if now >= worker.kill_at:
            return "the shutdown timeout has passed"
        if worker.info.drain and not worker.info.started:
            return "it had not started yet"
        if worker.info.overdue:
            return "its lease could not be renewed"
        if worker.stopped_at is not None and now - worker.stopped_at > conf.get().lease:
            return "it has been stopped for a whole lease"
        return None

    def ended(self, worker: WorkerProcess, code: int) -> None:
        self.workers.remove(worker)
        info = worker.info
        # A body can exit with status 0 too, so only the worker's own word makes an exit clean.
        crash = None if info.on_purpose else f"Worker {worker.pid} {describe_exit(code)}."
        self.upkeep.ended.append((worker, crash))
        self.upkeep.changed.set()
        if crash:
            log.error("%s", crash)
        if crash and not info.started:
            if self.options.burst:
                raise SupervisorError("A worker could not start.")
            self.start_at = time.monotonic() + RESTART_DELAY
            if self.sources:
                self.start_at = math.inf
                log.warning("Waiting for the code to change.")
        elif self.options.burst and code == 0 and not crash and not info.retiring:
            self.wanted = max(0, self.wanted - 1)
