"""Random histories that mix every control, on the real claim, judged by `model`.

After each action: no limit is exceeded, order holds, nothing that could run is left unclaimed,
and `why()` agrees. FLOW_SEEDS=100 runs more histories.
"""

import os
from datetime import timedelta
from math import inf
from random import Random

import pytest
from django.db import transaction
from django.db.models import F

from django_durable_queues import Handle, Rate
from django_durable_queues.models import ENDED, Queue, Start, Ticket, WorkflowStatus
from django_durable_queues.store.expire import expire
from django_durable_queues.store.finish import again
from django_durable_queues.store.prune import prune_controls
from tests.app.workflows.basic import aecho, echo, work
from tests.store.model import Job, Model
from tests.support.claimant import Claimant

pytestmark = pytest.mark.django_db(transaction=True)

ACTIONS = 100
# Time moves by whole ticks and every span ends between two, so real time decides nothing.
TICK = 10_000
SHORT, LONG = 0.5 * TICK, 1.5 * TICK

QUEUES = {
    "slots": {"concurrency": 4, "host_concurrency": 3, "worker_concurrency": 2},
    "rates": {"rate_limit": [Rate(4, SHORT), Rate(6, LONG)]},
    "in order": {"concurrency": 1, "rate_limit": Rate(4, LONG), "halt_on_failure": True},
    "keys in order": {"partition_concurrency": 1},
    "keys that halt": {"partition_concurrency": 1, "concurrency": 2, "halt_on_failure": True},
    "keys": {"partition_concurrency": 2},
    "key rates": {"partition_rate_limit": [Rate(2, SHORT), Rate(3, LONG)]},
    "key rates in order": {"partition_concurrency": 1, "partition_rate_limit": Rate(2, LONG)},
    "everything": {
        "concurrency": 4,
        "host_concurrency": 3,
        "worker_concurrency": 2,
        "rate_limit": Rate(7, LONG),
        "partition_concurrency": 2,
        "partition_rate_limit": Rate(3, SHORT),
    },
}


class History:
    def __init__(self, queue, seed):
        self.queue = queue
        self.random = Random(seed)
        self.model = Model(queue.limits)
        self.workers = [self.new_worker() for _ in range(3)]
        self.started = 0

    def new_worker(self):
        pick = self.random.choice
        return Claimant(
            host=pick("ab"),
            without=pick([[], [], [work]]),
            queues=["q"],
            threads=pick([1, 2, 4]),
            coroutines=pick([1, 3]),
        )

    def pick(self, *states):
        return self.random.sample(jobs := self.model.having(*states), min(1, len(jobs)))

    def act(self):
        weights = {
            self.enqueue: 6,
            self.finish: 8,
            self.advance: 2,
            self.cancel: 1,
            self.retry: 1,
            self.override: 1,
            self.pause: 0.4,
            self.resume: 0.6,
            self.die: 0.5,
            self.roll_back: 0.5,
        }
        (action,) = self.random.choices(list(weights), weights.values())
        print(action.__name__)
        action()

    def enqueue(self):
        for _ in range(self.random.randint(1, 4) * (len(self.model.having("enqueued")) < 12)):
            self.enqueue_one()

    def enqueue_one(self):
        pick, model = self.random.choice, self.model
        workflow = pick([echo, aecho, work])
        key = pick("aabcd") if model.declared.partitioned else None
        priority, dedup_key = pick([0, 0, 0, 1]), pick([None, None, "x"])
        delay, expires = pick([0, 0, 0, 0, SHORT]), pick([None, None, None, LONG])
        debounce = dedup_key and pick([None, SHORT])
        handle = workflow.using(
            queue=self.queue,
            partition_key=key,
            priority=priority,
            dedup_key=dedup_key,
            debounce=debounce,
            run_after=None if debounce else delay or None,
            expires=expires,
        ).enqueue(0)
        # A little later each time, as it is in the database.
        due = model.now + (debounce or delay) + next(model.positions) / 1000
        expires = model.now + (expires or inf)
        twins = [
            job
            for job in model.having("enqueued", "delayed")
            if dedup_key and not job.started and (job.workflow, job.dedup_key) == (workflow, "x")
        ]
        assert [job.id for job in twins] == ([] if handle.created else [handle.id])
        if handle.created:
            model.jobs.append(Job(handle.id, workflow, key, priority, dedup_key, due, expires))
            if not (debounce or delay):
                model.join(model.jobs[-1])
        elif debounce:
            twins[0].state, twins[0].due, twins[0].expires = "delayed", due, expires

    def finish(self):
        for job in self.pick("running"):
            state = self.random.choice(
                4 * ["succeeded"] + ["failed", "enqueued", "delayed", "waiting"]
            )
            delay = SHORT * (state in ("delayed", "waiting"))
            if state == "failed":
                stored = job.worker.fail(job.claimed)
            else:
                stored = job.worker.store(
                    again(job.id, job.claimed.claim, 2, delay) | {"state": state}
                )
            self.model.stop(job, state, delay)
            assert stored == job.state

    def advance(self):
        for table, columns in {
            WorkflowStatus: ["due_at", "expires_at"],
            Ticket: ["due_at"],
            Start: ["at", "expires_at"],
            Queue: ["paused_until"],
        }.items():
            table.objects.update(**{c: F(c) - timedelta(seconds=TICK) for c in columns})
        expire()
        self.workers[0].promote()
        prune_controls()
        self.model.advance(TICK)

    def cancel(self):
        for job in self.pick("enqueued", "delayed", "waiting", "running", "failed"):
            cancellable = job.state != "failed" or job.holds_turn
            assert Handle(job.id).cancel() == cancellable
            if job.state == "running":
                job.cancelling = True
            elif cancellable:
                self.model.stop(job, "cancelled")

    def retry(self):
        for job in self.pick("failed") or self.pick("cancelled"):
            assert Handle(job.id).retry()
            self.model.retry(job)

    def override(self):
        """A rate keeps its windows, since starts are remembered only for as long as those."""
        declared, size = self.model.declared, self.random.choice([1, 2, 5])
        choices = {
            name: self.random.choice([size, size, None])
            for name in (
                "concurrency",
                "host_concurrency",
                "worker_concurrency",
                "partition_concurrency",
            )
        }
        for name in ("rate_limit", "partition_rate_limit"):
            choices[name] = tuple(Rate(size, rate.per) for rate in getattr(declared, name))
        name, value = self.random.choice(list(choices.items()))
        if declared.bars(name, value):
            with pytest.raises(ValueError, match=name):
                self.queue.override(**{name: value})
        elif self.random.random() < 0.3:
            self.queue.clear_overrides()
            self.model.overrides.clear()
        else:
            self.queue.override(**{name: value})
            self.model.overrides[name] = value

    def pause(self):
        until = self.random.choice([SHORT, SHORT, None])
        self.queue.pause(until)
        self.model.paused_until = max(self.model.paused_until, self.model.now + (until or inf))

    def resume(self):
        self.queue.resume()
        self.model.paused_until = 0

    def die(self):
        worker = self.workers.pop(self.random.randrange(len(self.workers)))
        worker.leave()
        for job in self.model.having("running"):
            if job.worker is worker:
                assert worker.succeed(job.claimed) is None
                self.model.stop(job, "enqueued")
        self.workers.append(self.new_worker())

    def roll_back(self):
        key = "a" if self.model.declared.partitioned else None
        with transaction.atomic():
            echo.using(queue="q", partition_key=key, dedup_key="x", debounce=SHORT).enqueue()
            self.workers[0].claim("q", 3)
            self.queue.pause()
            transaction.set_rollback(True)

    def fill(self, worker):
        """Claim as a worker does, until an answer says that there is no more."""
        model, since = self.model, None
        for _ in range(30):
            free = {pool: model.free(worker, pool) for pool in ("threads", "coroutines")}
            own = sum(job.worker is worker for job in model.jobs)
            total = min(sum(free.values()), (model.limits.worker_concurrency or 9) - own)
            if total <= 0:
                return
            total = self.random.randint(1, total)
            answer = worker.answer(worker.ask("q", total, since=since, **free))
            assert len(answer.claimed) <= total
            self.check_claim(worker, answer.claimed)
            since = None if answer.claimed else since or answer.now
            if len(answer.claimed) < total and not answer.more:
                return
        pytest.fail("The claim never stopped asking for another.")

    def check_claim(self, worker, rows):
        model = self.model
        jobs = {job.id: job for job in model.having("enqueued")}
        for claimed in rows:
            assert not model.blocks(jobs[claimed.id], worker)
            model.start(jobs[claimed.id], worker, claimed)
            self.started += 1
        for left in model.having("enqueued"):
            if left.workflow not in worker.without and model.free(worker, left.pool):
                taken = [jobs[row.id] for row in rows if jobs[row.id].key == left.key]
                assert all(job.rank < left.rank or job.holds_turn for job in taken)

    def check_why(self, job):
        """Its code is a rule that really holds, and `ready` only if some worker may start it."""
        why = Handle(job.id).why()
        if job.state != "enqueued":
            assert why.code == ("ended" if job.state in ENDED else job.state)
        elif all(blocks := [self.model.blocks(job, worker) for worker in self.workers]):
            assert why.code in set.union(*blocks), why
        else:
            assert why.code in ("ready", "behind"), why
        return why.code

    def check(self):
        model = self.model
        sample = self.pick("enqueued") + self.random.sample(model.jobs, bool(model.jobs))
        codes = {job: self.check_why(job) for job in sample}
        # Sometimes nobody claims, so that work and tickets also pile up.
        if self.random.random() < 0.75:
            for worker in self.random.sample(self.workers, len(self.workers)):
                self.fill(worker)
                assert all(model.blocks(job, worker) for job in model.having("enqueued"))
            for job, code in codes.items():
                assert code in ("ready", "running") or job.state != "running"
        rows = WorkflowStatus.objects.values_list("id", "state", "holds_turn")
        expected = {job.id: (job.state, job.holds_turn) for job in model.jobs}
        assert {str(id): tuple(rest) for id, *rest in rows} == expected


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLOW_SEEDS", "1"))))
@pytest.mark.parametrize("kind", QUEUES)
def test_limits_order_and_why_hold_through_any_history(declare, kind, seed):
    history = History(declare(**QUEUES[kind]), f"{kind} {seed}")
    for _ in range(ACTIONS):
        history.act()
        history.check()
    assert history.started
