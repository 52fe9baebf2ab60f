"""One run: start everything, cause faults for a time, let the work drain, and check."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import psycopg
from django.db import connection

from tests.chaos import checker, records
from tests.chaos.app.workflows import work
from tests.chaos.enqueuer import insist, submit
from tests.chaos.faults import FAULTS, FULL_DISK, LEASE, NoTargetError, kill_supervisor, kill_worker
from tests.chaos.history import History
from tests.chaos.world import WORKFLOWS, Host, World, wait_for

PROCESSES = 5
FLAGS = ["--threads=8", "--shutdown-timeout=1"]
# A worker that holds no shared slot outlives its lease, and so meets the fence.
UNSHARED = [f"--queue={name}" for name in ("default", "bulk", "local", "rated")]
# Two crashes give each workflow in flight a process of its own, so few slots take the no-op ones.
NO_BULK = "--exclude-queue=bulk"
# The mean seconds between two faults on one target.
REST = {"host": 1.8, "database": 4, "enqueuer": 4, "body": 10}
# How long the backlog may fail to shrink, once the faults have ended.
STALL = 30


class Result(NamedTuple):
    faults: Counter
    workflows: int
    violations: dict[str, list[str]]
    recoveries: list[checker.Recovery]

    def __str__(self):
        verdict = "BROKEN" if self.violations else "no promise broken"
        lines = [f"{self.faults.total()} faults, {self.workflows} workflows, {verdict}"]
        for check, found in self.violations.items():
            lines += [f"  {check}: {len(found)}", *(f"    {each:.600}" for each in found[:5])]
        return "\n".join(lines)


class Client(Host):
    def start(self):
        self.supervisor = self.world.spawn(
            self.name,
            ["-m", "tests.chaos.enqueuer", *self.arguments],
            self.proxy,
            self.root,
        )


class Run:
    def __init__(self, world, seed=1, chosen=None, rest=0.2, bulk=4000, slots=24):
        """Enqueuers `rest` between rounds. `bulk` and `slots` are for the no-op workflows."""
        self.world, self.seed, self.chosen = world, seed, chosen
        pools = [f"--threads={slots}", f"--coroutines={slots}"]
        self.hosts = [
            Host(world, "a", *FLAGS, NO_BULK, "--processes=2", proxied=True),
            Host(world, "b", *FLAGS, NO_BULK, proxied=True),
            Host(world, "c", *FLAGS, *UNSHARED, proxied=True),
            Host(world, "d", *FLAGS, "--queue=bulk", *pools, proxied=True),
        ]
        self.clients = [Client(world, name, proxied=True) for name in ("mixed", "control", "bulk")]
        for each in self.clients:
            each.arguments = [f"{seed} {each.name}", each.name, str(rest), str(bulk)]
        self.over = threading.Event()
        self.faults = Counter()
        self.calm_at = 0
        self.registered = set()

    def start(self):
        self.world.sql(FULL_DISK)
        self.world.use(self.world.new_proxy())
        for each in self.hosts + self.clients:
            each.start()
        self.world.callback(self.over.set)
        threading.Thread(target=self.watch_workers, daemon=True).start()
        assert wait_for(lambda: self.world.count("durable_queues_worker") >= PROCESSES, 180)
        assert wait_for(lambda: self.world.count(f"{WORKFLOWS} WHERE queue = 'serial'"), 180)

    def watch_workers(self):
        """Record when each worker's row goes, which is when its workflows can be claimed."""
        while not self.over.wait(0.1):
            with suppress(psycopg.Error), self.world.connect() as admin:
                while not self.over.wait(0.05):
                    pids = {
                        pid for (pid,) in admin.execute("SELECT pid FROM durable_queues_worker")
                    }
                    for pid in self.registered - pids:
                        records.write("removed", pid)
                    self.registered = pids

    def cause_faults(self, seconds):
        """Each target has its own seeded sequence, so faults on different ones overlap."""
        targets = [("database", "database", self.world), ("body", "body", self.world)]
        targets += [("host", host.name, host) for host in self.hosts]
        targets += [("enqueuer", client.name, client) for client in self.clients]
        until = time.monotonic() + seconds
        with ThreadPoolExecutor(len(targets)) as pool:
            try:
                for caused in pool.map(lambda target: list(self.afflict(*target, until)), targets):
                    self.faults.update(caused)
            except BaseException:
                self.over.set()  # Or an interrupt would wait for all the faults to come.
                raise
        self.calm_at = time.monotonic() + 2 * LEASE
        time.sleep(max(0, until - time.monotonic()))

    def afflict(self, kind, name, target, until):
        luck = random.Random(f"{self.seed} {name}")
        faults = {k: v for k, v in FAULTS[kind].items() if self.chosen is None or k in self.chosen}
        deck = []
        while faults and time.monotonic() + (rest := luck.uniform(0, 2 * REST[kind])) < until:
            if self.over.wait(rest):
                return
            if not deck:
                deck = [each for each, (_, weight) in faults.items() for _ in range(weight)]
                luck.shuffle(deck)
            fault = deck.pop()
            own, began = random.Random(luck.random()), time.monotonic()
            if kind == "host" and target.supervisor.poll() is not None:
                records.write("leak", f"The supervisor of {name} exited by itself.")
                target.start()
            with suppress(NoTargetError):
                faults[fault][0](target, own)
                records.write("fault", f"{name} {fault}", began)
                yield fault
            if kind == "host":
                # Or on a slow machine its workers would do little but start.
                wait_for(lambda: self.registered.intersection(target.workers), 20, 0.2)

    def probe(self):
        """What overlapping faults would excuse: empty slots, and a slow recovery."""
        self.drain()
        time.sleep(max(0, self.calm_at - time.monotonic()))
        for queue, key in [("limited", None), ("serial", None), ("paired", "a")]:
            calls = work.using(queue=queue, partition_key=key)
            handles = insist(partial(submit, partial(calls.prepare, seconds=0.1), 12))
            records.write("probe", queue, " ".join(handle.id for handle in handles))
        connection.close()
        self.drain()
        kill_worker(self.hosts[0], random.Random(self.seed))
        kill_supervisor(self.hosts[1], None)

    def finish(self):
        self.drain()
        self.stop()
        history = History.read(self.world)
        return Result(
            self.faults, len(history.rows), checker.check(history), checker.recoveries(history)
        )

    def drain(self):
        """With no help: every connection that went silent is silent still."""
        for client in self.clients:
            if client.stop():
                records.write("leak", f"{client.name} failed. See its log.")
        least, since = float("inf"), time.monotonic()
        while time.monotonic() < since + STALL:
            left = self.world.unfinished()
            if not left:
                break
            if left < least:
                least, since = left, time.monotonic()
            time.sleep(0.3)

    def stop(self):
        world, own = self.world, PROCESSES + len(self.hosts)
        for host in self.hosts:
            host.proxy.reset(lambda flow: flow.silent)
        self.expect_none(
            "rows of dead workers",
            lambda: (
                {pid for (pid,) in world.sql("SELECT pid FROM durable_queues_worker")}
                - {pid for host in self.hosts for pid in host.workers}
            ),
        )
        self.expect_none(
            "open transactions",
            lambda: world.sql(
                "SELECT query FROM pg_stat_activity WHERE usename = 'app' "
                "AND xact_start < now() - interval '1 s'"
            ),
        )
        self.expect_none(
            "connections beyond one for each worker and supervisor",
            lambda: max(
                0, world.count("pg_stat_activity WHERE application_name ^@ 'durable'") - own
            ),
        )
        self.expect_none("requests", lambda: world.count("durable_queues_request"))
        with ThreadPoolExecutor() as pool:
            statuses = list(pool.map(Host.stop, self.hosts))
        if any(statuses):
            records.write("leak", f"The supervisors exited with {statuses}.")
        for what, rows in {
            "workers": "durable_queues_worker",
            "slots": f"{WORKFLOWS} WHERE state = 'running'",
            "turns": f"{WORKFLOWS} WHERE holds_turn",
            "connections": "pg_stat_activity WHERE usename = 'app'",
        }.items():
            self.expect_none(f"{what} after the shutdown", lambda rows=rows: world.count(rows))

    def expect_none(self, what, find):
        if not wait_for(lambda: not find(), 3 * LEASE, 0.2):
            records.write("leak", f"Left over: {what}: {find()!r:.300}")


def run(directory, seed, seconds, faults=None, **load):
    with World(directory, LEASE=LEASE) as world:
        each = Run(world, seed, faults, **load)
        each.start()
        each.cause_faults(seconds)
        each.probe()
        return each.finish()
