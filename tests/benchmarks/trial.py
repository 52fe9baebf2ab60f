"""One run: hands a `Trial` to a row's `measure`, or makes a template database."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import fields

import psutil
import psycopg

from tests.benchmarks import contestants, records
from tests.benchmarks.current import run
from tests.benchmarks.rows import ROWS
from tests.benchmarks.rows.row import Setup

BATCH, BATCH_BYTES = 5_000, 16_000_000
PATIENCE = 60
# Time for a worker that has loaded its code to connect and make its first claim.
SETTLE = 0.4


class Trial:
    def __init__(self):
        self.contestant = contestants.load(run.contestant)
        self.size = run.size
        self.setup = Setup(**{field.name: getattr(run, field.name) for field in fields(Setup)})
        self.database = psycopg.connect(run.direct_url, autocommit=True)
        self.reader = records.Reader()
        self.workers = []
        # How many bodies were waiting at the gate when it last opened.
        self.held = 0

    def scaled(self, size):
        return max(min(size, 20), round(size * run.scale))

    def batches(self, numbers):
        step = min(BATCH, BATCH_BYTES // (self.setup.payload or 1))
        return [numbers[start : start + step] for start in range(0, len(numbers), step)]

    def fill(self, numbers, body=None, key=None):
        """Enqueue a backlog, untimed."""
        for batch in self.batches(numbers):
            self.contestant.enqueue_many(body or self.setup.body, batch, *[key] * bool(key))
        self.settle()

    def settle(self):
        """Leave the statistics as autovacuum soon would, and nothing to be written."""
        for (table,) in self.database.execute("SELECT relid::regclass FROM pg_stat_user_tables"):
            self.database.execute(f"ANALYZE {table}")
        self.database.execute("CHECKPOINT")

    def start_workers(self):
        """Start the workers, and let bodies run once all of them are up."""
        processes = len(contestants.shares(self.contestant, self.setup.slots)) * self.setup.workers
        expected = records.count_ready() + processes
        with self.bodies_held():
            for index in range(self.setup.workers):
                command = [sys.executable, "-m", "tests.benchmarks.worker", str(index)]
                self.workers.append(subprocess.Popen(command))
            self.wait_until(lambda: records.count_ready() >= expected, "the workers to start")
            time.sleep(SETTLE)

    @contextmanager
    def bodies_held(self):
        records.gate[0], before = 0, records.count_held()
        yield
        records.gate[0], self.held = 1, records.count_held() - before

    def stop_workers(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        while self.workers:
            self.workers.pop().wait()

    def processes(self):
        return psutil.Process().children(recursive=True)

    def wait_for_records(self, count):
        self.wait_until(lambda: self.reader.count() >= count, f"{count} bodies to run")

    def finish(self, count=0, then=None):
        """Wait for `count` bodies, any repeats, and `then`. Stop, and return the records."""
        self.wait_for_records(count)
        time.sleep(0.1)
        if then:
            self.wait_until(then, "the outcomes to be stored")
        self.stop_workers()
        return self.reader.read()

    def wait_until(self, condition, what):
        deadline = time.monotonic() + self.scaled(PATIENCE)
        while not condition():
            if any(worker.poll() is not None for worker in self.workers):
                raise RuntimeError(f"A worker exited while the trial waited for {what}.")
            if time.monotonic() > deadline:
                raise TimeoutError(f"Gave up waiting for {what}; {self.reader.count()} ran.")
            time.sleep(0.05)


def install(trial):
    trial.contestant.install()
    trial.database.execute("CREATE TABLE app_entry (number integer PRIMARY KEY)")


def fill_history(trial):
    from tests.benchmarks import history

    history.fill(trial.database, trial.scaled(history.ENDED), trial.scaled(history.ENQUEUED))


def main():
    trial = Trial()
    task = {"install": install, "fill-history": fill_history}.get(run.task)
    try:
        figures = (task or ROWS[run.task].measure)(trial)
    finally:
        trial.stop_workers()
    (records.FOLDER / "figures.json").write_text(json.dumps(figures))
    # The peers' pools and threads are left open, and shutting them down would only take time.
    os._exit(0)


if __name__ == "__main__":
    main()
