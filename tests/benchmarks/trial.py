"""One run: sets up the contestant's tables and hands a `Trial` to the row's `measure`."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import psycopg

from tests.benchmarks import contestants, records
from tests.benchmarks.current import run
from tests.benchmarks.rows import ROWS

FILL_BATCH = 10_000
PATIENCE = 120
# Time for a worker that has loaded its code to connect and make its first claim.
SETTLE = 0.4


class Trial:
    def __init__(self):
        self.contestant = contestants.load(run.contestant)
        self.size = run.size
        self.setup = ROWS[run.row].setup
        self.database = psycopg.connect(run.url, autocommit=True)
        self.reader = records.Reader()
        self.workers = []

    def fill(self, numbers, body=None, key=None):
        """Enqueue a backlog, untimed, and leave the statistics as autovacuum soon would."""
        for start in range(0, len(numbers), FILL_BATCH):
            batch = numbers[start : start + FILL_BATCH]
            self.contestant.enqueue_many(body or self.setup.body, batch, key)
        self.database.execute("ANALYZE")
        self.database.execute("CHECKPOINT")

    def start_workers(self):
        """Start the workers, and let bodies run once all of them are up."""
        split = getattr(self.contestant, "split", lambda slots: [slots])
        shares = split(self.setup.slots) * self.setup.workers
        expected = records.count_ready() + len(shares)
        with self.bodies_held():
            for index, slots in enumerate(shares):
                command = [sys.executable, "-m", "tests.benchmarks.worker", str(index), str(slots)]
                self.workers.append(subprocess.Popen(command))
            self.wait_until(lambda: records.count_ready() >= expected, "the workers to start")
            time.sleep(SETTLE)

    @contextmanager
    def bodies_held(self):
        records.gate[0] = 0
        yield
        records.gate[0] = 1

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

    def finish(self, count=0):
        """Wait for `count` bodies, and briefly for any repeats. Stop, and return the records."""
        self.wait_for_records(count)
        time.sleep(0.1)
        self.stop_workers()
        return self.reader.read()

    def wait_until(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if any(worker.poll() is not None for worker in self.workers):
                raise RuntimeError(f"A worker exited while the trial waited for {what}.")
            if time.monotonic() > deadline:
                raise TimeoutError(f"Waited {PATIENCE} s for {what}; {self.reader.count()} ran.")
            time.sleep(0.05)


def main():
    trial = Trial()
    trial.contestant.install()
    try:
        figures = ROWS[run.row].measure(trial)
    finally:
        trial.stop_workers()
    (records.FOLDER / "figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
