"""The rules that hold on every page."""

from urllib.parse import urlencode

import pytest
from django.contrib.admin.utils import quote
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_durable_queues import arguments, set_schedule, values
from django_durable_queues.durable import errors
from django_durable_queues.models import Event, Failure, Queue, WorkflowStatus
from tests.admin.rows import (
    LOAD,
    SCHEDULES,
    WORKERS,
    WORKFLOWS,
    add,
    add_failed,
    add_step,
    add_worker,
    ago,
    detail,
)
from tests.app.workflows.basic import echo

MARKUP = '"><b>bold</b>'


@pytest.fixture
def pages(db):
    """Each page's address and its model, with markup wherever a user can put text."""
    limits = {"partition_concurrency": 1, "partitioned": True}
    Queue.objects.create(name=MARKUP, declared=limits)
    worker = add_worker(
        MARKUP, host=MARKUP, version=MARKUP, workflows={MARKUP: {"pool": "threads"}}
    )
    texts = {"name": MARKUP, "queue": MARKUP, "partition_key": MARKUP, "labels": [MARKUP]}
    call, value = arguments.encode([MARKUP], {MARKUP: 1}), values.encode(MARKUP, "result")
    [row] = add(1, "running", worker=worker, idempotency_key=MARKUP, arguments=call, **texts)
    [done] = add(1, "succeeded", result=value, started_at=ago(), **texts)
    [child] = add(parent_id=row.id, relation="child", dedup_key=MARKUP, **texts)
    add_failed(1, MARKUP, MARKUP, **texts)
    Failure.objects.create(
        workflow=row, attempt=1, error_type=MARKUP, message=MARKUP, traceback=MARKUP
    )
    add_step(row, MARKUP, result=value)
    add_step(row, f"@recv `{MARKUP}`", error=errors.dump(ValueError(MARKUP)))
    Event.objects.create(workflow=row, key=MARKUP, value=value)
    set_schedule(MARKUP, echo, "@daily")
    query = urlencode(dict.fromkeys(["queue", "name", "label", "key", "error", "q"], MARKUP))
    return {
        LOAD: "queue",
        f"{LOAD}{quote(MARKUP)}/change/": "queue",
        f"{LOAD}{quote(MARKUP)}/history/": "queue",
        WORKFLOWS: "workflowstatus",
        f"{WORKFLOWS}?{query}": "workflowstatus",
        f"{WORKFLOWS}?{urlencode({'since': MARKUP})}": "workflowstatus",
        f"{WORKFLOWS}failures/": "workflowstatus",
        **{detail(each): "workflowstatus" for each in (row, done, child)},
        WORKERS: "worker",
        detail(worker): "worker",
        SCHEDULES: "schedule",
        f"{SCHEDULES}{quote(MARKUP)}/change/": "schedule",
    }


@pytest.mark.parametrize("model", [None, "queue", "workflowstatus", "worker", "schedule"])
def test_a_page_needs_its_models_view_permission(pages, staff, model):
    client = staff(f"view_{model}")
    statuses = {url: client.get(url).status_code for url in pages}
    assert statuses == {url: 200 if needed == model else 403 for url, needed in pages.items()}


@pytest.mark.parametrize("model", ["queue", "workflowstatus", "worker", "schedule"])
def test_a_page_shows_only_what_may_be_viewed_and_offers_no_action(pages, staff, model):
    client = staff(f"view_{model}")
    lists = {pages[url]: url for url in (LOAD, WORKFLOWS, WORKERS, SCHEDULES)}
    hidden = [url for needed, url in lists.items() if needed != model]
    if model != "workflowstatus":
        hidden += map(str, WorkflowStatus.objects.values_list("id", flat=True))
    for url in (url for url, needed in pages.items() if needed == model):
        text = client.get(url).text
        assert not [each for each in [*hidden, "formaction", "/matching/"] if each in text], url


def test_not_even_a_superuser_writes_through_a_form(pages, admin_client):
    for url in (LOAD, WORKFLOWS, WORKERS, SCHEDULES):
        assert admin_client.post(f"{url}add/").status_code == 403
    for url in (url for url in pages if url.endswith("/change/")):
        assert admin_client.post(url, {"state": "failed"}).status_code == 403
        if pages[url] != "workflowstatus":
            deletion = admin_client.post(url.replace("/change/", "/delete/"), {"post": "yes"})
            assert deletion.status_code == 403


@pytest.mark.parametrize("use_tz", [True, False])
def test_users_text_stays_text(pages, admin_client, settings, use_tz):
    settings.USE_TZ, settings.USE_THOUSAND_SEPARATOR = use_tz, True
    for url in pages:
        text = admin_client.get(url).text
        assert "&lt;b&gt;bold" in text, url
        assert "<b>bold" not in text, url


def test_an_address_that_names_nothing_is_not_found(admin_client):
    for url in (LOAD, WORKFLOWS, WORKERS, SCHEDULES):
        for name in ("x", "%00"):
            assert (
                "Perhaps it was deleted"
                in admin_client.get(f"{url}{name}/change/", follow=True).text
            )


def test_the_number_of_queries_does_not_grow(pages, admin_client):
    def queries(url):
        with CaptureQueriesContext(connection) as captured:
            admin_client.get(url)
        return len(captured)

    Queue.objects.create(name="rated", declared={"rate_limit": [[1, 1]]})
    parent = WorkflowStatus.objects.get(state="running")
    before = {url: queries(url) for url in pages}
    for n in range(20):
        Queue.objects.create(name=f"q{n}", declared={"rate_limit": [[1, 1]], "partitioned": True})
        add(queue=MARKUP, name=f"w{n}", partition_key=n, parent_id=parent.id, relation="child")
        add_step(parent, f"step {n}", result=values.encode(n, "result"))
        set_schedule(f"s{n}", echo, "@daily")
        add(2, "running", queue=f"q{n}", worker=add_worker(f"q{n}"))
        for state in ["enqueued", "delayed", "failed"]:
            add(3, state, queue=f"q{n}", name=f"w{n}")
    assert {url: queries(url) for url in pages} == before
