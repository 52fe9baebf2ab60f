"""Repeats a row, each run in a process and a database of its own."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from tests.benchmarks.rows.poolers import is_pooled

# The server is otherwise as installed. Checkpoints happen between runs, never during one.
SERVER_SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "8GB", "checkpoint_timeout": "1h"}
# Records written to the database's disk would compete with its fsyncs.
MEMORY_FOLDER = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class RunFailed(Exception):
    pass


def race(cluster, row, entries, repeat):
    """Return the size, the figures of each run and the errors, by label."""
    results = {entry.label: {"size": entry.size, "runs": [], "errors": []} for entry in entries}
    for round_ in range(repeat):
        # Interleaved and rotated, so that a drift in the machine's speed favours no one.
        first = round_ % len(entries)
        for entry in entries[first:] + entries[:first]:
            try:
                results[entry.label]["runs"].append(run_once(cluster, row, entry))
            except RunFailed as error:
                results[entry.label]["errors"].append(str(error))
    return results


def run_once(cluster, row, entry):
    cluster.create_database("bench")
    try:
        with (
            cluster.pgbouncer() if is_pooled(row, entry) else nullcontext() as port,
            tempfile.TemporaryDirectory(prefix="bench-", dir=MEMORY_FOLDER) as folder,
        ):
            run = {
                "row": row.name,
                "contestant": entry.contestant,
                "size": entry.size,
                "url": cluster.url("bench", port=port),
                "folder": folder,
                **asdict(row.setup),
            }
            trial = subprocess.run(
                [sys.executable, "-m", "tests.benchmarks.trial"],
                env=environment_for(run),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            if trial.returncode:
                raise RunFailed(trial.stdout[-4000:])
            return json.loads(Path(folder, "figures.json").read_text())
    finally:
        cluster.drop_database("bench")


def environment_for(run):
    """Leave out whatever could configure a contestant or point it at another database."""
    foreign = ("PG", "DBOS", "DURABLE_QUEUES_", "PROCRASTINATE_")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
        "DJANGO_SETTINGS_MODULE": "tests.benchmarks.app.settings",
        "BENCH_RUN": json.dumps(run),
    }
