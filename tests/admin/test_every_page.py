"""The rules that hold on every page."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_durable_queues import arguments, values
from django_durable_queues.models import Failure, Queue
from tests.admin.rows import LOAD, WORKERS, WORKFLOWS, add, add_worker, detail

MARKUP = '"><b>bold</b>'


@pytest.fixture
def pages(db):
    """Each page's address and its model, with markup wherever a user can put text."""
    queue = Queue.objects.create(name="plain")
    worker = add_worker(MARKUP, host=MARKUP, workflows={MARKUP: {}}, draining=True)
    [row] = add(
        state="running",
        worker=worker,
        name=MARKUP,
        queue=MARKUP,
        idempotency_key=MARKUP,
        arguments=arguments.encode([MARKUP], {MARKUP: 1}),
        result=values.encode(MARKUP, "result"),
    )
    Failure.objects.create(
        workflow=row, attempt=1, error_type=MARKUP, message=MARKUP, traceback=MARKUP
    )
    return {
        LOAD: "queue",
        f"{LOAD}{queue.name}/change/": "queue",
        WORKFLOWS: "workflowstatus",
        detail(row): "workflowstatus",
        WORKERS: "worker",
        detail(worker): "worker",
    }


@pytest.mark.parametrize("model", [None, "queue", "workflowstatus", "worker"])
def test_a_page_needs_its_models_view_permission(pages, staff, model):
    client = staff(f"view_{model}")
    statuses = {url: client.get(url).status_code for url in pages}
    assert statuses == {url: 200 if needed == model else 403 for url, needed in pages.items()}


def test_the_load_page_links_only_to_what_may_be_viewed(pages, staff):
    text = staff("view_queue").get(LOAD).text
    assert WORKFLOWS not in text
    assert WORKERS not in text


def test_not_even_a_superuser_writes_through_a_form(pages, admin_client):
    for url in pages:
        if url.endswith("/change/"):
            targets = [url, url.replace("/change/", "/delete/")]
        else:
            targets = [f"{url}add/"]
        assert {admin_client.post(t, {"post": "yes"}).status_code for t in targets} == {403}


def test_users_text_stays_text(pages, admin_client):
    for url in pages.keys() - {f"{LOAD}plain/change/"}:
        text = admin_client.get(url).text
        assert "&lt;b&gt;bold" in text, url
        assert "<b>" not in text, url


def test_the_number_of_queries_does_not_grow(pages, admin_client):
    def queries(url):
        with CaptureQueriesContext(connection) as captured:
            admin_client.get(url)
        return len(captured)

    before = {url: queries(url) for url in pages}
    for n in range(20):
        Queue.objects.create(name=f"q{n}")
        add(2, "running", queue=f"q{n}", worker=add_worker(f"q{n}"))
        for state in ["enqueued", "delayed", "failed"]:
            add(3, state, queue=f"q{n}", name=f"w{n}")
    assert {url: queries(url) for url in pages} == before
