"""What bodies saw, kept in files so that it owes nothing to the database.

A gate is a file that a body waits for, and that a test creates.
"""

import asyncio
import json
import os
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple


class Entry(NamedTuple):
    event: str
    label: Any
    pid: int
    time: float


def _path(name):
    return Path(os.environ["JOURNAL"]) / name


def write(event, label, pid=None):
    entry = Entry(event, label, pid or os.getpid(), time.monotonic())
    with _path("journal").open("a") as file:
        file.write(json.dumps(entry) + "\n")


def read(event=None):
    path = _path("journal")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [entry for line in lines if event in (None, (entry := Entry(*json.loads(line))).event)]


def labels(event):
    return [entry.label for entry in read(event)]


@contextmanager
def span(label):
    write("start", label)
    try:
        yield
    finally:
        write("end", label)


def peak(key=lambda entry: None):
    """The most spans that were open at once in any one group. A death ends a process's spans."""
    running, most = [], 0
    for entry in read():
        if entry.event == "start":
            running.append(entry)
            most = max(most, sum(key(other) == key(entry) for other in running))
        elif entry.event == "end":
            running = [e for e in running if (e.label, e.pid) != (entry.label, entry.pid)]
        elif entry.event == "died":
            running = [e for e in running if e.pid != entry.pid]
    return most


def until(condition, timeout=30):
    """Wait for the condition to be true, and return its value."""
    deadline = time.monotonic() + timeout
    while True:
        spent = time.thread_time()
        if value := condition():
            return value
        assert time.monotonic() < deadline, "The condition did not come true."
        # A costly look is made less often, to leave the cores to the processes that are waited for.
        time.sleep(min(max(15 * (time.thread_time() - spent), 0.01), 0.05))


def started(count=1):
    """Wait until this many spans have started, and return their entries."""
    return until(lambda: len(entries := read("start")) >= count and entries)


def open_gate(gate):
    _path(f"gate-{gate}").touch()


def is_open(gate):
    return gate is None or _path(f"gate-{gate}").exists()


def pass_gate(gate):
    until(lambda: is_open(gate), timeout=100)


async def apass_gate(gate):
    while not is_open(gate):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
