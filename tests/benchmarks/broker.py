"""A private Redis server for one of Celery's runs."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager

from tests.support.cluster import free_port

MISSING = (
    "Celery's rows need redis-server. Install it (apt-get install redis-server), "
    "or leave them out with --without celery."
)
# Like PostgreSQL, it syncs each write before it replies, and compacts nothing during a run.
SETTINGS = """
bind 127.0.0.1
port {port}
requirepass {password}
save ""
appendonly yes
appendfsync always
auto-aof-rewrite-percentage 0
"""


def is_installed():
    return shutil.which("redis-server") is not None


def version():
    return subprocess.check_output(["redis-server", "--version"], text=True).split()[2][2:]


@contextmanager
def redis(cluster):
    """Yield its port. It has the cluster's password, and its files are on the cluster's disk."""
    port = free_port()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory(prefix="bench-redis-", dir=cluster.directory.parent) as folder,
        subprocess.Popen(["redis-server", "-"], cwd=folder, **pipes) as server,
    ):
        try:
            server.stdin.write(SETTINGS.format(port=port, password=cluster.password))
            server.stdin.close()
            log = ""
            while "Ready to accept connections" not in log:
                if not (line := server.stdout.readline()):
                    raise RuntimeError(f"redis-server did not start:\n{log}")
                log += line
            yield port
        finally:
            server.kill()
