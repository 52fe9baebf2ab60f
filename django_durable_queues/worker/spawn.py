"""Starting a process that has this one's Django project."""

import json
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from django.db import connections

from .options import Options


def spawn(options: Options, job: dict[str, Any], **popen: Any) -> subprocess.Popen[bytes]:
    """Spawned and not forked, since a fork would copy open connections and held locks."""
    setup = {
        "path": sys.path,
        # A test runner renames the databases after the settings have loaded.
        "databases": {
            alias: str(db["NAME"]) for alias, db in connections.settings.items() if db["NAME"]
        },
        "options": asdict(options),
        **job,
    }
    boot = (
        "import json, sys; setup = json.load(sys.stdin); sys.path[:] = setup['path']; "
        "from django_durable_queues.worker.boot import main; main(setup)"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", boot, "durable-queues-worker"], stdin=subprocess.PIPE, **popen
    )
    assert process.stdin is not None
    # If it has died already, whoever waits for it finds out.
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(json.dumps(setup).encode())
    return process


def describe_exit(code: int) -> str:
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}"
