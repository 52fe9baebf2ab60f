"""The promises about one queue as plain Python, to judge what the real claim does."""

from dataclasses import dataclass, field, replace
from itertools import count
from math import inf

from django_durable_queues.models import ENDED


@dataclass(eq=False)
class Job:
    id: str
    workflow: object
    key: str | None
    priority: int
    dedup_key: str | None
    due: float
    expires: float
    position: int = 0
    state: str = "delayed"
    started: bool = False
    holds_turn: bool = False
    cancelling: bool = False
    worker: object = None
    claimed: object = None

    @property
    def rank(self):
        return -self.priority, self.position

    @property
    def pool(self):
        return "coroutines" if self.workflow.is_async else "threads"


@dataclass
class Model:
    declared: object
    overrides: dict = field(default_factory=dict)
    now: float = 0
    paused_until: float = 0
    jobs: list = field(default_factory=list)
    # The time and key of each start that a rate limit counted.
    starts: list = field(default_factory=list)
    positions: count = field(default_factory=count)

    @property
    def limits(self):
        return replace(self.declared, **self.overrides)

    def having(self, *states):
        return [job for job in self.jobs if job.state in states]

    def free(self, worker, pool):
        used = sum(job.worker is worker and job.pool == pool for job in self.jobs)
        return getattr(worker.options, pool) - used

    def blocks(self, job, worker):
        """Every rule that keeps this worker from starting this enqueued job, by its code."""
        limits, running = self.limits, self.having("running")
        line = [other for other in self.jobs if other.key == job.key]

        def full(limit, counts):
            return limit is not None and sum(map(counts, running)) >= limit

        def spent(rates, counts):
            times = [time for time, key in self.starts if counts(key)]
            return any(sum(t > self.now - rate.per for t in times) >= rate.limit for rate in rates)

        holders = [other for other in line if other.holds_turn]
        turn = min(holders or [o for o in line if o.state == "enqueued"], key=lambda o: o.rank)
        rules = {
            "paused": self.now < self.paused_until,
            "unknown_workflow": job.workflow in worker.without,
            "behind": limits.ordered and turn is not job,
            "concurrency": full(limits.concurrency, lambda other: True),
            "partition_concurrency": full(limits.partition_concurrency, lambda o: o.key == job.key),
            "host_concurrency": full(
                limits.host_concurrency, lambda o: o.worker.host == worker.host
            ),
            "worker_concurrency": full(limits.worker_concurrency, lambda o: o.worker is worker),
            "rate_limit": spent(limits.rate_limit, lambda key: True)
            or spent(limits.partition_rate_limit, lambda key: key == job.key),
            "workers_busy": self.free(worker, job.pool) <= 0,
        }
        return {code for code, holds in rules.items() if holds}

    def join(self, job):
        job.state = "enqueued"
        if not (job.started or job.holds_turn):
            job.position = next(self.positions)

    def start(self, job, worker, claimed):
        job.state, job.worker, job.claimed = "running", worker, claimed
        job.started, job.holds_turn = True, self.limits.ordered
        self.starts.append((self.now, job.key))

    def stop(self, job, state, delay=0):
        job.state = "cancelled" if job.cancelling else state
        job.worker, job.cancelling, job.due = None, False, self.now + delay
        if job.state in ENDED:
            job.holds_turn &= job.state == "failed" and self.limits.halt_on_failure

    def advance(self, seconds):
        self.now += seconds
        for job in self.having("enqueued", "delayed"):
            if not job.started and job.expires <= self.now:
                self.stop(job, "cancelled")
        for job in sorted(self.having("delayed", "waiting"), key=lambda job: job.due):
            if job.due <= self.now:
                self.join(job)

    def retry(self, job):
        job.state, job.dedup_key, job.expires = "enqueued", None, inf
        if not job.holds_turn:
            job.position = next(self.positions)
