"""Repeats a row, each run in a process and a database of its own."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import psycopg

from tests.benchmarks import broker
from tests.benchmarks.contestants import CELERY, uses_django
from tests.benchmarks.memory import shared_counter
from tests.benchmarks.proxy import relay
from tests.benchmarks.rows.row import Setup

# The server is otherwise as installed. Checkpoints happen between runs, never during one.
SERVER_SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "8GB", "checkpoint_timeout": "1h"}
# Records written to the database's disk would compete with its fsyncs.
MEMORY_FOLDER = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class RunFailed(Exception):
    pass


class Race:
    def __init__(self, cluster, scale):
        self.cluster, self.scale = cluster, scale
        self.templates = set()

    def run(self, row, entries, repeat):
        """Return the size, the figures of each run and the errors, by label."""
        results = {entry.label: {"size": entry.size, "runs": [], "errors": []} for entry in entries}
        for round_ in range(repeat):
            # Interleaved and rotated, so that a drift in the machine's speed favours no one.
            first = round_ % len(entries)
            for entry in entries[first:] + entries[:first]:
                try:
                    self.copy(self.template(entry), "bench")
                    results[entry.label]["runs"].append(self.trial(row.name, entry, "bench"))
                except RunFailed as error:
                    results[entry.label]["errors"].append(str(error))
        return results

    def template(self, entry):
        """The name of a database with the contestant's tables, and any history. Made once."""
        name, source = entry.contestant, "template1"
        if entry.setup.history:
            name, source = "history", self.template(entry._replace(setup=Setup("noop")))
        if name not in self.templates:
            self.copy(source, name)
            task = "fill-history" if entry.setup.history else "install"
            self.trial(task, entry._replace(setup=Setup("noop")), name)
            self.templates.add(name)
        return name

    def copy(self, source, name):
        with psycopg.connect(self.cluster.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {source} STRATEGY FILE_COPY")

    def trial(self, task, entry, database):
        cluster, setup = self.cluster, entry.setup
        with ExitStack() as stack:
            enter = stack.enter_context
            folder = Path(enter(tempfile.TemporaryDirectory(prefix="bench-", dir=MEMORY_FOLDER)))

            def reach(port):
                if setup.delay is None:
                    return port
                return enter(relay(port, setup.delay, shared_counter(folder / "round-trips")))

            port = reach(enter(cluster.pgbouncer()) if setup.pooled else cluster.port)
            run = {
                "task": task,
                "contestant": entry.contestant,
                "size": entry.size,
                "scale": self.scale,
                "url": cluster.url(database, port=port),
                "direct_url": cluster.url(database),
                "server_folder": str(cluster.directory),
                "folder": str(folder),
                **asdict(setup),
            }
            if entry.contestant == CELERY:
                port = reach(enter(broker.redis(cluster)))
                run["broker_url"] = f"redis://:{cluster.password}@127.0.0.1:{port}/0"
            with (folder / "log").open("w") as log:
                command = [sys.executable, "-m", "tests.benchmarks.trial"]
                if subprocess.call(command, env=environment(run), stdout=log, stderr=log):
                    raise RunFailed((folder / "log").read_text()[-4000:])
            return json.loads((folder / "figures.json").read_text())


def environment(run):
    """Leave out whatever could configure or slow a contestant, or point it at another server."""
    foreign = ("PG", "DBOS", "DJANGO_", "DURABLE_QUEUES_", "PROCRASTINATE_", "OBAN_", "CELERY_")
    foreign += ("PYTHONDONTWRITEBYTECODE",)
    variables = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    if uses_django(run["contestant"], run["body"]):
        variables["DJANGO_SETTINGS_MODULE"] = "tests.benchmarks.app.settings"
    return {**variables, "BENCH_RUN": json.dumps(run)}
