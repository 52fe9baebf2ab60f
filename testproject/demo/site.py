"""The running site: its database, web server and workers, and what a scene can do with them."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from tempfile import TemporaryFile
from typing import Any

import django
from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.management import call_command

from testproject.demo.processes import background
from tests.support.cluster import Cluster, free_port

HOST = "127.0.0.1"
WORKERS = 3
PATIENCE = 60


class DemoError(Exception):
    pass


@dataclass
class Site:
    port: int
    processes: list[subprocess.Popen[bytes]]

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def post(self, path: str, **fields: object) -> dict[str, Any]:
        with closing(HTTPConnection(HOST, self.port, timeout=PATIENCE)) as http:
            http.request("POST", path, json.dumps(fields), {"Content-Type": "application/json"})
            response = http.getresponse()
            if response.status != 200:
                raise DemoError(f"POST {path} was answered with {response.status}.")
            return json.load(response)

    def wait_until[T](self, what: str, condition: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            if any(process.poll() is not None for process in self.processes):
                raise DemoError(f"a manage.py command exited during the wait for {what}.")
            if time.monotonic() > deadline:
                raise DemoError(f"waited {PATIENCE} s for {what}.")
            time.sleep(0.02)
        return result

    def wait_until_ended(self, ids: list[str]) -> None:
        from django_durable_queues import get_handle

        ended = {"succeeded", "failed", "cancelled"}
        for handle in map(get_handle, ids):
            self.wait_until(f"workflow {handle.id} to end", lambda h=handle: h.status() in ended)

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def create_login(self) -> tuple[str, str]:
        username, password = "admin", secrets.token_urlsafe(12)
        get_user_model().objects.create_superuser(username, password=password)
        return username, password


@contextmanager
def running_site() -> Iterator[Site]:
    with Cluster() as cluster, TemporaryFile("a+") as log, ExitStack() as stack:
        _set_up_django(cluster.create_database("shop"))
        port = free_port()
        server = ["runserver", f"{HOST}:{port}", "--noreload", "--insecure"]
        commands = [server] + [["runworkers", "--shutdown-timeout=3"]] * WORKERS
        site = Site(port, [stack.enter_context(background(*each, log=log)) for each in commands])
        workers = apps.get_model("durable_queues", "Worker").objects
        try:
            site.wait_until("the web server", site.is_listening)
            site.wait_until(f"{WORKERS} workers", lambda: workers.count() >= WORKERS)
            print(f"The site is at {site.url}, with {WORKERS} workers.")
            yield site
        except Exception:
            log.seek(0)
            print("\nThe end of the log:\n", *log.readlines()[-60:], sep="", file=sys.stderr)
            raise


def _set_up_django(database_url: str) -> None:
    os.environ.update(
        DJANGO_SETTINGS_MODULE="testproject.settings",
        DATABASE_URL=database_url,
        SECRET_KEY=secrets.token_urlsafe(40),
        ALLOWED_HOSTS=f"{HOST},localhost",
        DEBUG="false",
    )
    django.setup()
    call_command("migrate", verbosity=0)
