"""Running totals of what the server and the workers have used. These need Linux."""

import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.current import run
from tests.benchmarks.records import round_trips

SERVER = Path(run.server_folder)
TOTALS = """
    SELECT pg_current_wal_insert_lsn() - '0/0', pg_snapshot_xmax(pg_current_snapshot())::text::int8,
        pg_database_size(current_database())
"""
CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
"""


def cpu_seconds(processes):
    """Theirs and that of the children that they have reaped."""
    total = 0
    for process in processes:
        with suppress(OSError, psutil.NoSuchProcess):
            reaped = process.cpu_times()
            # The id that clock_getcpuclockid() gives. Unlike /proc, it is finer than 10 ms.
            own = time.clock_gettime(~process.pid << 3 | 2)
            total += own + reaped.children_user + reaped.children_system
    return total


def server_totals(database):
    server = psutil.Process(int((SERVER / "data/postmaster.pid").read_text().split()[0]))
    wal, commits, disk = database.execute(TOTALS).fetchone()
    return {
        "µs of server CPU": 1e6 * cpu_seconds([server, *server.children()]),
        "WAL bytes": int(wal),
        "disk bytes": disk,
        "round trips": round_trips[0],
        "writing commits": commits,
    }


def connections(database):
    return database.execute(CONNECTIONS).fetchone()[0]


def log_statements(database):
    """Applies to connections that open later."""
    database.execute(f"ALTER DATABASE {database.info.dbname} SET log_statement = 'all'")


def statements_logged():
    return len(re.findall(rb"LOG:  (?:statement|execute)", (SERVER / "server.log").read_bytes()))
