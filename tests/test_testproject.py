"""The example site, run by its own manage.py so that its queues stay out of this process."""

import json
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import psycopg
import pytest

from testproject.demo.processes import MANAGE, background
from testproject.demo.site import HOST, Site
from tests.support.cluster import Cluster, free_port

FORM = "application/x-www-form-urlencoded"
JSON = "application/json"


@pytest.fixture(scope="module")
def database_url():
    # Not the shared cluster, which other tests restart.
    with Cluster(fsync=False) as cluster, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DATABASE_URL", cluster.url())
        patch.setenv("DJANGO_SETTINGS_MODULE", "testproject.settings")
        manage("migrate")
        yield cluster.url()


@pytest.fixture(scope="module")
def site(database_url):
    port = free_port()
    with background("runserver", f"{HOST}:{port}", "--noreload") as server:
        site = Site(port, [server])
        site.wait_until("the web server", site.is_listening)
        yield site


@pytest.fixture
def query(database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        yield lambda sql: connection.execute(sql).fetchall()


def manage(*arguments):
    subprocess.run([sys.executable, MANAGE, *arguments], check=True)


def send(site, path, content_type, body, method="POST"):
    with closing(HTTPConnection(HOST, site.port)) as http:
        http.request(method, path, body, {"Content-Type": content_type})
        response = http.getresponse()
        return response.status, response.read().decode()


def test_events_sent_as_a_form_or_as_json_run_in_order_under_the_returned_ids(site, query):
    first = send(site, "/events", FORM, "event=caf%C3%A9+")
    second = send(site, "/events", f"{JSON}; charset=utf-8", '{"event": "paid"}')
    assert (first[0], second[0]) == (200, 200)

    manage("runworkers", "--burst", "--queue", "sequential_queue")

    assert query("SELECT workflow_id, subject FROM shop_run ORDER BY started_at") == [
        (json.loads(first[1])["id"], "café "),
        (json.loads(second[1])["id"], "paid"),
    ]


@pytest.mark.parametrize("path", ["/reports", "/supplier-calls"])
def test_a_batch_returns_an_id_for_each_workflow(site, path):
    assert len(set(site.post(path, count=3)["ids"])) == 3


@pytest.mark.parametrize(
    ("path", "content_type", "body", "field", "message"),
    [
        ("/events", FORM, "", "event", "required"),
        ("/events", FORM, "event=", "event", "required"),
        ("/events", FORM, "event=%00", "event", "Null characters"),
        ("/events", JSON, "{}", "event", "required"),
        ("/events", JSON, '{"event": {"a": 1}}', "event", "Send a string"),
        ("/events", JSON, r'{"event": "\ud800"}', "event", "surrogates"),
        ("/events", JSON, '["event"]', "body", "JSON object"),
        ("/events", JSON, '{"event":', "body", "not valid JSON"),
        ("/events", JSON, b"\xff", "body", "not valid JSON"),
        pytest.param("/events", JSON, "[" * 100_000, "body", "not valid JSON", id="nested"),
        pytest.param("/events", FORM, "event=" + "x" * 3_000_000, "body", "exceeded", id="large"),
        ("/events", "multipart/form-data", "event", "body", "boundary"),
        ("/reports", FORM, "count=0", "count", "greater than or equal to 1"),
        ("/reports", JSON, '{"count": "many"}', "count", "whole number"),
    ],
)
def test_bad_input_is_named_and_enqueues_nothing(
    site, query, path, content_type, body, field, message
):
    count = "SELECT count(*) FROM durable_queues_workflowstatus"
    before = query(count)

    status, reply = send(site, path, content_type, body)

    assert status == 400
    assert message in json.loads(reply)["errors"][field][0]
    assert query(count) == before


def test_only_post_is_allowed(site):
    assert send(site, "/events?event=hello", FORM, None, method="GET")[0] == 405


def test_the_migrations_match_the_models(database_url):
    manage("makemigrations", "--check", "shop")
