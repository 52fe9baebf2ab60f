"""Enqueueing and waiting in real web servers."""

import asyncio
import json
import resource
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection

import psycopg
import pytest

from django_durable_queues.api import sharing
from tests.deploy.conftest import Project, database
from tests.support import journal
from tests.support.fleet import ROOT, environment

VIEWS = 1000


@pytest.fixture
def project(url, tmp_path):
    return Project(tmp_path, DATABASES={"default": database(url)})


@contextmanager
def serving(project, *command):
    """Yield the port of a server that takes its socket as `{fd}`."""
    # Under ASGI each middleware costs two changes of thread, which would be most of the test.
    lean = json.dumps({**json.loads(project.variables["SETUP"]), "MIDDLEWARE": []})
    with socket.create_server(("127.0.0.1", 0), backlog=2 * VIEWS) as listener:
        server = subprocess.Popen(
            [sys.executable, "-m", *(word.format(fd=listener.fileno()) for word in command)],
            env=environment(**project.variables | {"SETUP": lean}, PGAPPNAME="web"),
            cwd=ROOT,
            pass_fds=[listener.fileno()],
        )
        port = listener.getsockname()[1]
    try:
        yield port
    finally:
        server.terminate()
        try:
            server.wait(10)
        finally:
            server.kill()


def get(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET", path, headers={"Connection": "close"})
    response = connection.getresponse()
    assert response.status == 200
    return response


def assert_streams_as_it_is_written(port, path):
    with get(port, path) as response:
        for number in range(3):
            assert response.readline() + response.readline() == f"data: {number}\n\n".encode()
            journal.open_gate(f"read-{number}")
        assert response.read() == b""


def test_gunicorn_forks_from_a_process_that_is_waiting(project, workers):
    workers.launch(**project.variables)
    flags = ["--preload", "--workers=2", "--threads=4", "--bind=fd://{fd}", "--no-control-socket"]
    with serving(project, "gunicorn", *flags, "tests.deploy.project.wsgi:warmed_up()") as port:
        pids = set()

        def both_have_answered():
            with ThreadPoolExecutor(16) as pool:
                answers = list(pool.map(lambda n: json.load(get(port, f"/wait/{n}")), range(16)))
            assert [value for value, _ in answers] == list(range(16))
            pids.update(pid for _, pid in answers)
            return len(pids) == 2

        journal.until(both_have_answered)
        journal.open_gate("views")
        assert json.load(get(port, "/await/7")) == 7
        assert_streams_as_it_is_written(port, "/stream")


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4 * VIEWS), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.usefixtures("many_files")
def test_a_thousand_waiting_views_under_uvicorn_share_a_few_connections(project, workers, url):
    workers.launch(**project.variables)
    flags = ["--factory", "--fd={fd}", "--log-level=warning", "--lifespan=off"]
    census = """
        SELECT count(*), (SELECT count(*) FROM durable_queues_workflowstatus)
        FROM pg_stat_activity WHERE application_name IN ('web', 'durable_queues poller')"""
    counts = []

    async def view(port, number):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"GET /await/{number} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n".encode())
        reply = await reader.read()
        writer.close()
        return reply.partition(b"\r\n\r\n")[2].decode()

    async def all_views(port):
        replies = asyncio.gather(*(view(port, number) for number in range(VIEWS)))
        async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
            while not replies.done():
                count, enqueued = await (await connection.execute(census)).fetchone()
                counts.append(count)
                assert count <= sharing.SIZE + 1
                if enqueued == VIEWS:
                    journal.open_gate("views")
                await asyncio.sleep(0.02)
        return await replies

    with serving(project, "uvicorn", *flags, "django.core.asgi:get_asgi_application") as port:
        assert asyncio.run(all_views(port)) == [str(number) for number in range(VIEWS)]
        assert max(counts) > 0
        assert_streams_as_it_is_written(port, "/astream")
        with psycopg.connect(url, autocommit=True) as connection:
            journal.until(lambda: connection.execute(census).fetchone()[0] == 0)
