"""The supervisor's database work: leases, recovery, pruning and samples of the load.

It has its own thread, so that the supervisor can still kill in time while a query hangs. Each
part is bounded and safe to run on every host at once.
"""

import threading
import time
from collections import deque
from collections.abc import Callable

from ... import conf
from ...models import Queue
from ...store import expire, tickets, workers
from ...store.connections import sessions
from ...store.connections.link import OUTAGE, RECONNECT_INTERVAL, Link
from ...store.prune import BATCH, prune, prune_controls
from ...store.reports import samples
from ...store.wake import wake
from .. import log
from .worker_process import WorkerProcess

# An expired lease must be noticed within three seconds.
INTERVAL = 2
PRUNE_INTERVAL = 5


class Upkeep(threading.Thread):
    def __init__(self, processes: Callable[[], list[WorkerProcess]]) -> None:
        super().__init__(name="durable-queues-upkeep", daemon=True)
        self.processes = processes
        self.lease = conf.get().lease
        # Workers that have ended, each with how it crashed, if it did.
        self.ended: deque[tuple[WorkerProcess, str | None]] = deque()
        self.changed = threading.Event()
        self.stopping = False
        self.prune_at = self.adopt_at = self.reap_at = 0.0
        self.renewed_at = time.monotonic()

    def run(self) -> None:
        link = Link("supervisor")
        while True:
            self.changed.clear()
            last = self.stopping
            try:
                if link.raw is None:
                    link.connect()
                if count := sessions.end_stalled():
                    log.warning("Ended %s database sessions of workers that have stalled.", count)
                self.renew()
                self.recover()
                chores = (self.expire, self.prune, self.adopt, samples.take)
                more = any([self.reap(), *map(_try, chores)])
                link.works()
            except OUTAGE as error:
                link.drop(error)
                time.sleep(RECONNECT_INTERVAL)
                more = True
            if last and (link.raw is None or not more):
                return link.wrapper.close()  # type: ignore[no-any-return]
            self.changed.wait(0 if more else min(INTERVAL, self.lease / 6))

    def renew(self) -> None:
        processes = self.processes()
        # Counted from before the renewal is sent, and with a margin for the kill to take effect.
        deadline = time.monotonic() + self.lease - min(self.lease / 5, 2)
        memory = {process.id: process.info.memory for process in processes if process.info.memory}
        renewed = workers.renew([process.id for process in processes], memory)
        # What cut this supervisor off, a failover or a pooler, may have cut off the others too.
        if (now := time.monotonic()) - self.renewed_at > self.lease / 2:
            self.reap_at = now + self.lease
        self.renewed_at = now
        for process in processes:
            # One without a row will register, and so get a lease that ends later still.
            if process.id in renewed or not process.info.holds_shared:
                process.info.deadline = deadline

    def recover(self) -> None:
        while self.ended:
            process, crash = self.ended[0]
            _report(workers.remove(process.id, crash, process.outcomes))
            self.ended.popleft()

    def reap(self) -> bool:
        if time.monotonic() < self.reap_at:
            return False
        if reaped := workers.reap():
            log.warning("The lease of worker %s expired.", reaped[0])
            _report(reaped[1])
        return bool(reaped)

    def expire(self) -> bool:
        return expire.expire() == expire.BATCH

    def prune(self) -> bool:
        if time.monotonic() < self.prune_at:
            return False
        if count := prune():
            log.debug("Pruned %s workflows.", count)
        if not (more := prune_controls() or count == BATCH):
            self.prune_at = time.monotonic() + PRUNE_INTERVAL
        return more

    def adopt(self) -> None:
        """This reads whole lines, so it is given at most a hundredth of the time."""
        if (began := time.monotonic()) >= self.adopt_at:
            partitioned = Queue.objects.filter(declared__has_key="partitioned")
            wake(
                [name for name in partitioned.values_list("name", flat=True) if tickets.adopt(name)]
            )
            self.adopt_at = began + 100 * (time.monotonic() - began)


def _try(chore: Callable[[], object]) -> bool:
    """Return whether it has more to do. No chore is worth the leases of the running workers."""
    try:
        return bool(chore())
    except OUTAGE:
        raise
    except Exception as error:
        log.error("Upkeep failed, and will be tried again: %s", error, error=error)
        return False


def _report(recovered: list[workers.Recovered]) -> None:
    for id, name, state, error in recovered:
        with log.about(workflow=name, workflow_id=id, state=state):
            if state == "failed":
                log.error("Failed %s %s: %s", name, id, error)
            elif state == "cancelled":
                log.info("Cancelled %s %s.", name, id)
            else:
                log.warning("Put %s %s back in its place in the line.", name, id)
