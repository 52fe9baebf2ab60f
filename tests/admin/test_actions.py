"""Every action: its permission, its method, its log entry and its effect."""

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.db import connection
from django.test import Client

from django_durable_queues import set_schedule
from django_durable_queues.admin import actions
from django_durable_queues.models import Failure, Message, Queue, Schedule, Step, WorkflowStatus
from django_durable_queues.store import bulk
from django_durable_queues.store.reports import listing
from tests.admin.rows import LOAD, SCHEDULES, WORKFLOWS, add, add_failed, add_step, ago, states
from tests.app.workflows.basic import echo

pytestmark = pytest.mark.django_db(transaction=True)


def everything():
    models = WorkflowStatus, Queue, Schedule
    return [list(model.objects.order_by("pk").values()) for model in models]


def offered():
    """Each action's permission, address and data, in an order in which each changes something."""
    failed, delayed = add(3, "failed"), add(3, "delayed", due_at=ago(hours=-1))
    enqueued, done = add(3, queue="three"), add(3, "succeeded")
    set_schedule("nightly", echo, "@daily")
    limit = {"limit": "concurrency", "value": "5"}
    yield "pause_queue", f"{LOAD}three/pause/", {}
    yield "pause_queue", f"{LOAD}three/resume/", {}
    yield "override_queue", f"{LOAD}three/override/", limit
    yield "override_queue", f"{LOAD}three/restore/", limit
    yield "run_schedule", f"{SCHEDULES}nightly/run/", {}
    targets = {"retry": failed, "run": delayed, "cancel": enqueued, "fork": done, "delete": done}
    for verb, rows in targets.items():
        selection = {"action": f"{verb}_selected", "_selected_action": rows[1].id, "post": "yes"}
        yield f"{verb}_workflowstatus", f"{WORKFLOWS}{rows[0].id}/{verb}/", {}
        yield f"{verb}_workflowstatus", WORKFLOWS, selection
        yield f"{verb}_workflowstatus", f"{WORKFLOWS}matching/{verb}/?state={rows[0].state}", {}
        # An unfinished fork would keep its original from being deleted.
        WorkflowStatus.objects.filter(relation="fork").update(state="succeeded")


def test_each_needs_its_own_permission_and_a_post_with_a_token_and_is_logged(django_user_model):
    user = django_user_model.objects.create_user("staff", is_staff=True)
    ours = Permission.objects.filter(content_type__app_label="durable_queues")
    client, forged = Client(), Client(enforce_csrf_checks=True)
    client.force_login(user)
    forged.force_login(user)
    for count, (permission, url, data) in enumerate(offered(), 1):
        before = everything()
        user.user_permissions.set(ours.exclude(codename=permission))
        assert client.post(url, data).status_code == (302 if url == WORKFLOWS else 403), url
        user.user_permissions.set(ours.filter(codename=permission))
        assert client.post(url, data).status_code == 403, url
        user.user_permissions.add(*ours.filter(codename__startswith="view_"))
        assert client.get(url).status_code in (200, 405), url
        assert forged.post(url, data).status_code == 403, url
        assert everything() == before, url

        assert client.post(url, data, follow=True).status_code == 200, url
        assert everything() != before, url
        assert LogEntry.objects.filter(user=user).count() == count, url
    assert client.get("/admin/").status_code == 200


def test_only_an_ended_workflow_is_deleted_and_with_all_that_belongs_to_it(admin_client):
    [ended], [waiting], [halting] = (
        add_failed(),
        add(1, "waiting"),
        add(1, "failed", holds_turn=True),
    )
    add_step(ended, "step")
    Message.objects.create(workflow=ended, key="", value="")
    data = {"action": "delete_selected", "_selected_action": [ended.id, waiting.id, halting.id]}
    assert "are you sure" in admin_client.post(WORKFLOWS, data | {"index": 0}).text
    assert len(states()) == 3
    text = admin_client.post(WORKFLOWS, data | {"post": "yes"}, follow=True).text
    assert "Deleted 1 workflow." in text
    assert "2 workflows were left as they are." in text
    assert states() == ["waiting", "failed"]
    assert not any(model.objects.exists() for model in (Step, Message, Failure))
    assert [entry.object_id for entry in LogEntry.objects.all()] == [ended.id]


def test_an_action_reaches_every_match_over_several_requests(admin_client, monkeypatch):
    for module, name in [(listing, "WINDOW"), (listing, "MAX_LISTED"), (bulk, "BATCH")]:
        monkeypatch.setattr(module, name, 2)
    monkeypatch.setattr(actions, "PER_REQUEST", 3)
    rows = add(10, "failed", queue="three")
    add(1, "failed")
    data = {"action": "retry_selected", "_selected_action": rows[-1].id, "select_across": 1}
    asked = admin_client.post(f"{WORKFLOWS}?queue=three", data | {"index": 0}, follow=True)
    assert "This applies to 10 workflows." in asked.text
    url, place, requests = asked.redirect_chain[-1][0], dict(asked.context["hidden"]), 1
    add(1, "failed", queue="three")
    while (response := admin_client.post(url, place)).status_code == 200:
        place, requests = response.context["place"], requests + 1
        # One that fails again at once is not taken twice.
        WorkflowStatus.objects.filter(id=rows[0].id).update(state="failed", finished_at=ago())
    assert requests == 4
    assert "Retried 10 workflows." in admin_client.get(response.url).text
    assert states() == ["failed", *["enqueued"] * 9, "failed", "failed"]
    line = WorkflowStatus.objects.filter(state="enqueued").order_by("rank")
    assert [str(row.id) for row in line] == [row.id for row in rows[1:]]
    assert "queue: three" in LogEntry.objects.first().change_message


def test_all_that_have_a_step_are_forked_from_it_once(admin_client, monkeypatch):
    monkeypatch.setattr(actions, "PER_REQUEST", 2)
    rows = add(4, "succeeded")
    for row in rows[1:]:
        add_step(row, "shop.reserve")
        add_step(row, "shop.charge")
    place = {"step": " charge "}
    while (response := admin_client.post(f"{WORKFLOWS}matching/fork/", place)).status_code == 200:
        place = response.context["place"]
    text = admin_client.get(response.url).text
    assert "Forked 3 workflows." in text
    assert "1 workflow was left as it is." in text
    kept = Step.objects.filter(workflow__relation="fork").values_list("name", flat=True)
    assert list(kept) == ["shop.reserve"] * 3


@pytest.mark.parametrize("query", ["state=sucseeded", "until=last+week", "q=%00", "queu=a"])
def test_a_slip_in_a_filter_deletes_nothing(admin_client, query):
    add(1, "succeeded")
    assert admin_client.post(f"{WORKFLOWS}matching/delete/?{query}").status_code in (302, 400)
    assert states() == ["succeeded"]


def test_an_action_is_not_one_transaction_under_atomic_requests(admin_client, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    inside, retry = [], bulk.retrying.retry
    monkeypatch.setattr(
        bulk.retrying, "retry", lambda ids: inside.append(connection.in_atomic_block) or retry(ids)
    )
    add(1, "failed")
    admin_client.post(f"{WORKFLOWS}matching/retry/")
    assert inside == [False]
