"""The example site, run by its own manage.py so that its queues stay out of this process."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from uuid import uuid4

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


@pytest.fixture(scope="module")
def workers(database_url):
    queues = ["default", "imports", "customer_webhooks", "price_service"]
    with background("runworkers", *(f"--queue={name}" for name in queues)):
        yield


@pytest.fixture(params=["wsgi", "asgi"])
def any_site(request, site):
    if request.param == "wsgi":
        yield site
        return
    port = free_port()
    command = ["uvicorn", "testproject.asgi:application", f"--host={HOST}", f"--port={port}"]
    with subprocess.Popen([sys.executable, "-m", *command], cwd=MANAGE.parents[1]) as server:
        try:
            served = Site(port, [server])
            served.wait_until("uvicorn", served.is_listening)
            yield served
        finally:
            server.kill()


@pytest.fixture
def query(database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        yield lambda sql, *params: connection.execute(sql, params).fetchall()


def manage(*arguments):
    subprocess.run([sys.executable, MANAGE, *arguments], check=True)


def send(site, path, content_type, body, method="POST"):
    with closing(HTTPConnection(HOST, site.port)) as http:
        http.request(method, path, body, {"Content-Type": content_type})
        response = http.getresponse()
        return response.status, response.read().decode()


def follow(site, id):
    return json.loads(send(site, f"/workflows/{id}", FORM, None, "GET")[1])


def wait_for(site, id, status="succeeded"):
    site.wait_until(f"{id} to be {status}", lambda: follow(site, id)["status"] == status)
    return follow(site, id)


@contextmanager
def listening(site, id, **headers):
    """The lines of the workflow's server-sent events, as they arrive."""
    with closing(HTTPConnection(HOST, site.port, timeout=60)) as http:
        http.request("GET", f"/workflows/{id}/log", headers=headers)
        response = http.getresponse()
        assert response.headers["Content-Type"] == "text/event-stream"
        yield filter(None, (line.decode().strip() for line in response))


def test_events_sent_as_a_form_or_as_json_run_in_order_under_the_returned_ids(site, query):
    first = send(site, "/events", FORM, "event=caf%C3%A9+")
    second = send(site, "/events", f"{JSON}; charset=utf-8", '{"event": "paid"}')
    assert (first[0], second[0]) == (200, 200)

    manage("runworkers", "--burst", "--queue", "sequential_queue")

    runs = "SELECT workflow_id, subject FROM shop_run WHERE queue = 'sequential_queue' ORDER BY id"
    assert query(runs) == [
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
        ("/orders", FORM, "cents=1", "address", "required"),
        ("/orders", FORM, "cents=1&address=a&approve_within=nan", "approve_within", "number"),
        ("/imports", FORM, "pages=201", "pages", "less than or equal to 200"),
        ("/webhooks", FORM, "count=1&customer=+", "customer", "required"),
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
    manage("makemigrations", "--check")


ORDER = """
SELECT status, ARRAY(SELECT cents FROM orders_payment WHERE order_id = o.id ORDER BY id),
    (SELECT count(*) FROM orders_reservation WHERE order_id = o.id)
FROM orders_order o WHERE workflow_id = %s"""


@pytest.mark.parametrize(
    ("address", "decision", "status"),
    [
        ("home", "reject", "rejected"),
        ("nowhere", "approve", "undeliverable"),
        ("home", "cancel", "cancelled"),
    ],
)
def test_an_order_that_is_not_shipped_is_refunded(site, workers, query, address, decision, status):
    id = site.post("/orders", address=address, cents=500)["id"]
    wait_for(site, id, "waiting")
    assert query(ORDER, id) == [("placed", [500], 1)]

    site.post(f"/orders/{id}", decision=decision)
    assert send(site, f"/orders/{id}", FORM, "decision=cancel")[0] == 409

    wait_for(site, id, "cancelled" if decision == "cancel" else "succeeded")
    site.wait_until("the order to close", lambda: query(ORDER, id)[0][0] != "placed")
    assert query(ORDER, id) == [(status, [500, -500], 0)]


@pytest.mark.parametrize("decision", ["approve", "cancel"])
def test_a_decision_after_the_deadline_is_refused(site, workers, decision):
    id = site.post("/orders", address="home", cents=500, approve_within=0)["id"]

    assert wait_for(site, id)["result"] == "not approved in time"
    assert send(site, f"/orders/{id}", FORM, f"decision={decision}")[0] == 409


@pytest.mark.parametrize("path", ["/workflows/{}", "/workflows/{}/log"])
def test_an_unknown_workflow_is_not_found(site, path):
    assert send(site, path.format(uuid4()), FORM, None, "GET")[0] == 404


def test_an_import_reports_its_progress_and_a_reader_resumes_its_log(site, workers):
    id = site.post("/imports", pages=3)["id"]

    with listening(site, id, **{"Last-Event-ID": "2"}) as lines:
        assert list(lines) == ["id: 3", 'data: "75 products imported"', "event: end", "data: null"]
    assert follow(site, id) == {
        "status": "succeeded",
        "progress": {"done": 3, "total": 3},
        "result": 75,
    }


def test_a_stream_is_relayed_while_it_is_written(any_site, workers):
    id = any_site.post("/imports", pages=200)["id"]

    with listening(any_site, id) as lines:
        assert [next(lines), next(lines)] == ["id: 1", 'data: "25 products imported"']
        cancel = f"import django_durable_queues as q; assert q.get_handle('{id}').cancel()"
        manage("shell", "-c", cancel)
        assert list(lines)[-2:] == ["event: end", "data: null"]


def test_each_customers_webhooks_stay_in_order_through_a_refusal(site, workers, query):
    ids = [site.post("/webhooks", customer=name, count=6)["ids"][-1] for name in "ab"]

    for name, id in zip("ab", ids, strict=True):
        wait_for(site, id)
        calls = query(
            "SELECT number, status FROM partners_call WHERE customer = %s ORDER BY at", name
        )
        assert calls == [(1, 200), (2, 200), (3, 200), (4, 200), (5, 503), (5, 200), (6, 200)]


def test_the_price_client_waits_as_long_as_it_is_told_and_uses_no_retry(site, workers, query):
    query("""
        INSERT INTO partners_call (customer, number, status, at)
        SELECT '', 0, 200, now() + interval '1 hour' FROM generate_series(1, 20) RETURNING id""")
    (id,) = site.post("/prices", count=1)["ids"]
    calls = "SELECT at FROM partners_call WHERE customer = '' AND number = 1 ORDER BY at"
    site.wait_until("a refusal", lambda: query(calls))

    query("DELETE FROM partners_call WHERE number = 0 RETURNING id")

    assert wait_for(site, id)["result"] == 100
    (refused,), (again,), *_ = query(calls)
    assert (again - refused).total_seconds() >= 1
    used = "SELECT retries_used FROM durable_queues_workflowstatus WHERE id = %s"
    assert query(used, id) == [(0,)]


def test_the_demo_kills_a_worker_and_finds_no_finished_step_repeated():
    command = [sys.executable, "-m", "testproject.demo", "durable", "flow"]
    demo = subprocess.run(command, cwd=MANAGE.parents[1], capture_output=True, text=True)

    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "reserve 1, charge 1, ship 2" in demo.stdout
    assert "0 ahead of the rate" in demo.stdout
