"""Reading each queue's load, at a cost that does not grow with the number of workflows."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta

from django.db.models.functions import Now

from ...limits import Limits
from ...models import Queue, State
from ...quantities import MAX_SECONDS
from .. import planner
from . import counts, samples
from .counts import Count
from .usage import Meter, Usage


@dataclass(frozen=True)
class Stats:
    """What `WorkflowQueue.stats` returns. A count of tens of thousands may be an estimate."""

    limits: Limits
    paused: bool
    workers: int
    running: int
    enqueued: int
    delayed: int
    waiting: int
    failed: int
    oldest_wait: timedelta | None
    throughput: float
    time_to_drain: timedelta | None


@dataclass(frozen=True)
class Load:
    queue: Queue
    # Whether this process's code declares it.
    declared: bool
    # Those whose lease holds and that still take work.
    workers: int
    hosts: int
    paused: bool
    running: int
    enqueued: Count
    delayed: Count
    waiting: Count
    failed: Count
    succeeded: Count
    cancelled: Count
    oldest_wait: timedelta | None
    # Workflows that succeeded or failed a second, in about the last minute.
    throughput: float
    usage: list[Usage]
    # What keeps the backlog from starting, as one of the codes of `why`.
    held_back: str | None
    # The names in the backlog that none of its workers can run.
    unknown: list[str]

    @property
    def time_to_drain(self) -> timedelta | None:
        """How long the present backlog takes at the present throughput, if it is moving."""
        stopped = self.held_back in ("paused", "no_worker", "unknown_workflow")
        if stopped or not (self.enqueued.value and self.throughput):
            return None
        return timedelta(seconds=min(self.enqueued.value / self.throughput, MAX_SECONDS))

    @property
    def slots(self) -> int | None:
        """How many may run at once under the queue's limits, with the workers that it has now."""
        limits = self.queue.limits
        per_worker = (limits.worker_concurrency or 0) * self.workers
        per_host = (limits.host_concurrency or 0) * self.hosts
        return min(filter(None, [limits.concurrency, per_worker, per_host]), default=None)

    @property
    def stats(self) -> Stats:
        counts = self.enqueued, self.delayed, self.waiting, self.failed
        enqueued, delayed, waiting, failed = (count.value for count in counts)
        return Stats(
            self.queue.limits,
            self.paused,
            self.workers,
            self.running,
            enqueued,
            delayed,
            waiting,
            failed,
            self.oldest_wait,
            self.throughput,
            self.time_to_drain,
        )

    @property
    def unserved(self) -> bool:
        """Whether it has unfinished work and no worker to do it."""
        counts = self.enqueued, self.delayed, self.waiting
        return not self.workers and bool(self.running or any(count.value for count in counts))

    @property
    def retired(self) -> bool:
        """Whether all that is left of it is the name on succeeded and cancelled workflows."""
        has_row = not self.queue._state.adding
        return not (self.declared or has_row or self.unserved or self.failed.value)


def read(declared: Mapping[str, Limits], done: bool = False) -> dict[str, Load]:
    """The load of every queue that is declared here, was ever served or has work, by name.

    Succeeded and cancelled workflows are counted only if `done`.
    """
    states = [state for state in State.values if done or state not in ("succeeded", "cancelled")]
    with planner.in_index_order():
        by_state, waits = counts.by_state(states), counts.oldest_waits()
        throughput = samples.throughput(by_state)
        rows = list(Queue.objects.annotate(now=Now()))
        paused = {row.name for row in rows if row.paused_until and row.paused_until > row.now}
        queues = {name: Queue(name=name) for name in {*declared, *by_state}}
        queues |= {row.name: row for row in rows}
        in_force = {name: queue.assuming(declared).limits for name, queue in queues.items()}
        meter = Meter(in_force)

    loads = {}
    for name, limits in sorted(in_force.items()):
        count, serving = defaultdict(Count, by_state[name]), meter.serving[name]
        backlog = waits[name]
        usage = list(meter.usage(name, limits, () if name in paused else backlog))
        loads[name] = Load(
            queue=queues[name],
            declared=name in declared,
            workers=len(serving),
            hosts=len({worker.host for worker in serving}),
            paused=name in paused,
            running=meter.running[name],
            enqueued=count["enqueued"],
            delayed=count["delayed"],
            waiting=count["waiting"],
            failed=count["failed"],
            succeeded=count["succeeded"],
            cancelled=count["cancelled"],
            oldest_wait=max(backlog.values(), default=None),
            throughput=throughput.get(name, 0.0),
            usage=usage,
            held_back="paused" if name in paused else _cause(meter, name, limits, backlog, usage),
            unknown=[each for each in sorted(backlog) if serving and not meter.able(name, [each])],
        )
    return loads


def _cause(
    meter: Meter, queue: str, limits: Limits, backlog: Collection[str], usage: list[Usage]
) -> str | None:
    if not backlog:
        return None
    if not meter.able(queue, backlog):
        return "unknown_workflow" if meter.serving[queue] else "no_worker"
    if limit := next((each.limit for each in usage if each.binds), None):
        return "rate_limit" if limit == "partition_rate_limit" else limit
    if meter.busy(queue, backlog):
        return "workers_busy"
    # A worker has room, so the turn is held by a workflow that is not running, or is just passing.
    return "behind" if limits.ordered else None
