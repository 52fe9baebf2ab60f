"""A private PostgreSQL, and hosts that run workers against it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import environ
import psutil
import psycopg
from django.db import connection

from tests.chaos.proxy import Proxy
from tests.support.cluster import Cluster

ROOT = Path(__file__).parents[2]
WORKFLOWS = "durable_queues_workflowstatus"


def wait_for(condition, timeout, interval=0.05):
    """The condition's value once it is true, or its last one."""
    deadline = time.monotonic() + timeout
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(interval)
    return value


class Host:
    """Runs `runworkers`. With `proxied`, all its connections go through a proxy of its own."""

    def __init__(self, world, name, *flags, proxied=False, root=ROOT):
        self.world, self.name, self.flags, self.root = world, name, flags, root
        self.proxy = world.new_proxy() if proxied else None
        self.variables = {"RELEASE": "0"}
        self.supervisor = None

    def start(self):
        self.supervisor = self.world.spawn(
            self.name,
            ["-m", "django", "runworkers", "--verbosity=0", "--skip-checks", *self.flags],
            self.proxy,
            self.root,
            DURABLE_QUEUES_HOST=self.name,
            **self.variables,
        )
        return self

    @property
    def workers(self):
        with suppress(psutil.NoSuchProcess):
            return [child.pid for child in psutil.Process(self.supervisor.pid).children()]
        return []

    @property
    def memory(self):
        """Its workers' resident bytes."""
        return sum(psutil.Process(pid).memory_info().rss for pid in self.workers)

    def ready(self, processes=1):
        rows = f"durable_queues_worker WHERE host = '{self.name}'"
        assert wait_for(lambda: self.world.count(rows) >= processes, 30 + 3 * processes, 0.2)
        return self

    def stop(self):
        self.supervisor.terminate()
        return self.supervisor.wait(120)


class World(ExitStack):
    """Entering it points this process's Django at the new database, as the role `app`."""

    def __init__(self, directory, fsync=False, root=ROOT, **settings):
        """`root` has the code whose migrations are applied. `settings` are DURABLE_QUEUES'."""
        super().__init__()
        self.directory, self.fsync, self.root = directory, fsync, root
        self.variables = {f"DURABLE_QUEUES_{key}": str(value) for key, value in settings.items()}
        self.processes = []

    def __enter__(self):
        super().__enter__()
        with ExitStack() as undo:
            undo.push(self)
            self._create()
            undo.pop_all()
        return self

    def _create(self):
        self.directory.mkdir(parents=True)
        os.environ["RECORDS"] = str(self.directory / "records")
        self.cluster = self.enter_context(Cluster(fsync=self.fsync))
        self.callback(self._kill_all)
        self.callback(connection.close)
        with psycopg.connect(self.cluster.url(), autocommit=True) as admin:
            admin.execute(f"CREATE ROLE app LOGIN PASSWORD '{self.cluster.password}'")
            admin.execute("CREATE DATABASE chaos OWNER app")
        self.use(None)
        self.manage("migrate", root=self.root)
        self.sql("CREATE TABLE ledger (label text, token text); ALTER TABLE ledger OWNER TO app")

    def url(self, proxy=None):
        return self.cluster.url("chaos", "app", proxy and proxy.port)

    def use(self, proxy):
        connection.close()
        connection.settings_dict.update(environ.Env.db_url_config(self.url(proxy)))

    def new_proxy(self):
        proxy = Proxy(lambda: self.cluster.port)
        self.callback(proxy.close)
        return proxy

    def connect(self):
        """As the superuser, and past every proxy."""
        return psycopg.connect(self.cluster.url("chaos"), autocommit=True)

    def sql(self, *statements):
        with self.connect() as admin:
            for statement in statements:
                cursor = admin.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def count(self, rows):
        return self.sql(f"SELECT count(*) FROM {rows}")[0][0]

    def unfinished(self):
        """Not counting the schedule's ticks, which keep coming."""
        states = ["= 'enqueued'", "= 'running'", "IN ('delayed', 'waiting')"]
        rows = (f"SELECT FROM {WORKFLOWS} WHERE state {s} AND name !~ 'tick$'" for s in states)
        return self.count(f"({' UNION ALL '.join(rows)}) rows")

    def spawn(self, name, arguments, proxy=None, root=ROOT, **variables):
        """Start Python in a checkout, whose package and project it then imports."""
        variables |= self.variables | {"TEST_DATABASE_URL": self.url(proxy), "PYTHONPATH": root}
        with (self.directory / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                env=os.environ | variables,
                cwd=root,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def manage(self, *arguments, root=ROOT):
        if self.spawn("manage", ["-m", "django", *arguments], root=root).wait():
            raise RuntimeError((self.directory / "manage.log").read_text())

    def _kill_all(self):
        """Workers die with their supervisors."""
        for process in self.processes:
            process.kill()
            process.wait()


def signal_group(worker, number=signal.SIGKILL):
    with suppress(ProcessLookupError):
        os.killpg(worker, number)
