"""The steps, reports and family on a workflow's page."""

from html import unescape

import pytest

from django_durable_queues import values
from django_durable_queues.admin.pages import workflow
from django_durable_queues.durable import errors
from django_durable_queues.models import Event, Step
from django_durable_queues.store.timeline import timeline
from tests.admin.rows import WORKFLOWS, add, add_step, ago, anchor, detail

pytestmark = pytest.mark.django_db


def stored(value):
    return values.encode(value, "result")


def test_steps_are_paged_and_numbered_as_a_fork_numbers_them(admin_client, monkeypatch):
    monkeypatch.setattr(workflow, "STEPS_PER_PAGE", 2)
    [row] = add(1, "failed")
    add_step(row, "z", part=1, error=errors.dump(OSError("first try")))
    add_step(row, "y", branch="1", result=stored({"paid": 5}))
    add_step(row, "z", result=stored(None))
    add_step(row, "x", escaped=1, error=errors.dump(KeyError("gone")))
    add_step(row, "x", result=stored("again"))
    add_step(row, "@sleep", part=1, due_at=ago(hours=-1))
    pages = [admin_client.get(detail(row), {"steps": number}) for number in (1, 2, 3)]
    shown = [(s["number"], s["name"]) for page in pages for s in page.context["steps"]["rows"]]
    assert shown == [(str(n), call[0].name) for n, call in enumerate(timeline(row.id), 1)]
    first, second, third = (unescape(page.text) for page in pages)
    assert "OSError: first try" in first
    assert "{'paid': 5}" in first
    assert "KeyError: 'gone'" in second
    assert "unfinished" in third

    copy = admin_client.post(f"{WORKFLOWS}{row.id}/fork/?step=3", follow=True).context["original"]
    assert {step.name for step in Step.objects.filter(workflow=copy)} == {"y", "z"}
    refused = admin_client.post(f"{WORKFLOWS}{row.id}/fork/?step=9", follow=True)
    assert "There is no step 9" in refused.text


def test_huge_and_unreadable_steps_and_events_are_shown_shortened(admin_client):
    [row] = add()
    add_step(row, "large", result=stored("x" * 3_000_000))
    add_step(row, "odd", result="[99,", error="[99,")
    Event.objects.create(workflow=row, key="large", value=stored("x" * 3_000_000))
    Event.objects.create(workflow=row, key="", value=stored([30, 120]))
    text = admin_client.get(detail(row)).text
    assert text.count("characters cut") == 2
    assert "30 / 120" in text
    assert len(text) < 40_000


def test_the_family_shows_ancestors_and_descendants_and_counts_the_rest(admin_client):
    [root] = add(1, "waiting")
    [row] = add(1, "waiting", parent_id=root.id, relation="child")
    children = add(1, "failed", parent_id=row.id, relation="child")
    [hook] = add(parent_id=children[0].id, relation="hook")
    add(300, "succeeded", parent_id=row.id, relation="child")
    response = admin_client.get(detail(row))
    [top] = response.context["family"]
    [own] = top["children"]
    assert (top["url"], own["url"], len(own["children"])) == (detail(root), None, 20)
    assert own["children"][0]["children"][0]["url"] == detail(hook)
    (failed, _), (succeeded, url) = map(anchor, response.context["offspring"])
    assert (failed, succeeded) == ("1 failed", "300 succeeded")
    assert admin_client.get(url).context["cl"].result_count == 300
