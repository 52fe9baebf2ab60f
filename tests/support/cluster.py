"""A private PostgreSQL cluster that lives no longer than the process that made it."""

import os
import pwd
import secrets
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from tests.support.binaries import copy_binaries, find_binaries, find_pgbouncer

StopMode = Literal["fast", "immediate"]

STOP_PGBOUNCER = "kill -KILL $(cat pgbouncer.pid) && rm pgbouncer.pid"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    """A server on loopback with a generated password. `settings` go into postgresql.conf.

    Given a `primary`, it is a streaming replica of that.

    Its programs are all run by one shell in a session of its own. That shell stops the server and
    deletes the files when its input closes, which happens however the owner ends, SIGKILL included.
    """

    def __init__(
        self,
        *,
        fsync: bool = True,
        settings: Mapping[str, object] | None = None,
        primary: Cluster | None = None,
    ) -> None:
        self.port = free_port()
        self.primary = primary
        self.password = primary.password if primary else secrets.token_hex(16)
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            "fsync": fsync,
            **(settings or {}),
        }

    def __enter__(self) -> Self:
        _forget_libpq_variables()
        self._bin = find_binaries()
        # Root's own temporary folder may be closed to the account that runs the server.
        parent = "/tmp" if os.geteuid() == 0 else None
        self.directory = Path(tempfile.mkdtemp(prefix="durable-queues-pg-", dir=parent))
        self._data = self.directory / "data"
        self._shell = _open_shell(self.directory)
        try:
            self._initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._shell.communicate("exit\n")

    def url(self, dbname: str = "postgres", user: str = "postgres", port: int | None = None) -> str:
        return f"postgresql://{user}:{self.password}@127.0.0.1:{port or self.port}/{dbname}"

    @contextmanager
    def pgbouncer(self, user: str = "postgres", **settings: object) -> Iterator[int]:
        """Run PgBouncer in transaction mode before this server, and yield its port."""
        port = free_port()
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "pool_mode": "transaction",
            "max_client_conn": 500,
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            "pidfile": "pgbouncer.pid",
            "logfile": "pgbouncer.log",
            **settings,
        }
        (self.directory / "users").write_text(f'"{user}" "{self.password}"\n')
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        _hand_over(self.directory / "users", self.directory / "pgbouncer.ini")
        self._send("rm -f pgbouncer.log")
        self._run(find_pgbouncer(), "--daemon", "pgbouncer.ini")
        try:
            self._wait_for("grep -q 'process up' pgbouncer.log")
            yield port
        finally:
            self._send(STOP_PGBOUNCER)

    def create_database(self, name: str, template: str | None = None) -> str:
        self._sql(f'CREATE DATABASE "{name}" TEMPLATE "{template or "template1"}"')
        return self.url(name)

    def drop_database(self, name: str) -> None:
        self._sql(f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)')

    def start(self) -> None:
        self._run("pg_ctl", "start", "--log=server.log")

    def stop(self, mode: StopMode = "fast") -> None:
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def restart(self, mode: StopMode = "fast") -> None:
        self.stop(mode)
        self.start()

    def _initialise(self) -> None:
        if self._send(shlex.join(["test", "-x", str(self._bin / "postgres")])) != 0:
            # Such as a virtual environment in root's home.
            self._bin = copy_binaries(self._bin, self.directory)
            _hand_over(*self.directory.rglob("*"))
        self._send(f"export PATH={shlex.quote(str(self._bin))}:$PATH")
        self._send(f"export PGPASSWORD={self.password}; echo $PGPASSWORD > password")
        if self.primary:
            copy = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
            self._run("pg_basebackup", *copy, "--dbname", self.primary.url())
        else:
            self._run(
                "initdb",
                "--username=postgres",
                "--pwfile=password",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--no-locale",
                "--no-sync",
            )
        with (self._data / "postgresql.conf").open("a") as conf:
            for name, value in self.settings.items():
                escaped = str(value).replace("'", "''")
                conf.write(f"{name} = '{escaped}'\n")

    def _sql(self, statement: str) -> None:
        address = ["--host=127.0.0.1", f"--port={self.port}", "--username=postgres"]
        self._run("psql", "--no-psqlrc", *address, "--command", statement)

    def _run(self, *command: str) -> None:
        if self._send(shlex.join(command)) != 0:
            logs = "".join(path.read_text()[-2000:] for path in self.directory.glob("*.log"))
            raise RuntimeError(f"{shlex.join(command)} failed:\n{logs}")

    def _wait_for(self, script: str) -> None:
        deadline = time.monotonic() + 30
        while self._send(script) != 0 and time.monotonic() < deadline:
            time.sleep(0.01)
        self._run("sh", "-c", script)

    def _send(self, script: str) -> int:
        """Run a line of shell, and return its exit status."""
        # Tagged, so that the reply to an interrupted call is not taken for this one's.
        tag = secrets.token_hex(4)
        self._shell.stdin.write(f"{{ {script}; }} </dev/null >command.log 2>&1; echo {tag} $?\n")
        self._shell.stdin.flush()
        for reply in self._shell.stdout:
            if reply.startswith(tag):
                return int(reply.split()[1])
        raise RuntimeError("The shell that runs the cluster has ended.")


def _forget_libpq_variables() -> None:
    """PGHOSTADDR, PGSERVICE and the like would redirect clients even when given a full URL."""
    for name in list(os.environ):
        if name.startswith("PG") and name != "PG_BIN":
            del os.environ[name]


def _open_shell(directory: Path) -> subprocess.Popen[str]:
    _hand_over(directory)
    shell = subprocess.Popen(
        ["/bin/sh"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        cwd=directory,
        env={"PATH": os.defpath, "LC_ALL": "C", "PGDATA": str(directory / "data")},
        start_new_session=True,
        **_account(),
    )
    clean_up = f"{STOP_PGBOUNCER}; pg_ctl stop --silent --mode=immediate"
    clean_up += f"; rm -rf {shlex.quote(str(directory))}"
    shell.stdin.write(f"trap {shlex.quote(clean_up)} EXIT; trap exit HUP INT PIPE TERM\n")
    shell.stdin.flush()
    return shell


def _account() -> dict[str, Any]:
    """Popen's arguments for who runs the server, since PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _hand_over(*paths: Path) -> None:
    if account := _account():
        for path in paths:
            os.chown(path, account["user"], account["group"])
