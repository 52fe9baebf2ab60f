"""What really happened, in a file that owes nothing to the database."""

import os
import threading
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

PULSE = 0.05


class Record(NamedTuple):
    time: float
    pid: int
    event: str
    label: str
    detail: str


@cache
def _file(path):
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def write(event, label="", detail=""):
    line = f"{time.monotonic():.6f}\t{os.getpid()}\t{event}\t{label}\t{detail}\n"
    os.write(_file(os.environ["RECORDS"]), line.encode())


def read(path):
    lines = (line.split("\t") for line in Path(path).read_text().split("\n")[:-1])
    return sorted(Record(float(at), int(pid), *rest) for at, pid, *rest in lines)


@cache
def _start_pulse():
    """A killed body writes no end. It is known to have run until its process's last record."""

    def pulse():
        while True:
            write("alive")
            time.sleep(PULSE)

    write("born", os.environ["DURABLE_QUEUES_HOST"], os.getpgrp())
    threading.Thread(target=pulse, daemon=True).start()


@contextmanager
def span(label, claim):
    _start_pulse()
    write("start", label, claim)
    try:
        yield
    finally:
        write("end", label, claim)
