"""Chromium against live workers. A page is never reloaded to see a change."""

import pytest
from playwright.sync_api import expect

from django_durable_queues import Rate, set_schedule
from django_durable_queues.admin import actions
from django_durable_queues.admin.pages.load import Overview
from django_durable_queues.models import Worker
from tests.admin.rows import LOAD, SCHEDULES, WORKERS, WORKFLOWS, add_failed, detail, states
from tests.app.workflows.basic import echo, flaky, limited, work
from tests.app.workflows.durable import awaits_child
from tests.support import journal
from tests.support.handles import failure

expect.set_options(timeout=30_000)


@pytest.fixture(autouse=True)
def quick_refresh(monkeypatch):
    monkeypatch.setattr(Overview, "refresh", 0.3)


def test_watching_pausing_and_raising_a_limit(fleet, page):
    page.goto(LOAD)
    row = page.get_by_role("row").filter(has=page.get_by_role("link", name="three", exact=True))
    backlog = row.locator("[data-label='Backlog']")
    handles = [work.using(queue="three").enqueue(n, gate="go") for n in range(6)]
    expect(page.locator(".warning")).to_contain_text("The queue “three” has work")
    expect(backlog).to_have_text("6")

    fleet.start()
    expect(row.locator(".dq-binds")).to_contain_text("3 / 3")
    expect(page.locator(".warning")).to_have_count(0)
    expect(backlog).to_have_text("3")

    backlog.get_by_role("link").click()
    page.get_by_role("link", name=handles[3].id).click()
    expect(page.locator(".dq-why")).to_contain_text("concurrency of 3")
    page.locator(".dq-why").get_by_role("link", name=handles[0].id).click()
    page.locator(".field-queue_link").get_by_role("link", name="three").click()

    # What is being typed outlives a refresh.
    field = page.get_by_role("textbox", name="concurrency", exact=True)
    field.fill("5")
    last = work.using(queue="three").enqueue("last")
    expect(page.locator("#dq-next")).to_contain_text(last.id)
    expect(field).to_be_focused()
    page.keyboard.press("Enter")
    journal.started(5)
    expect(page.locator("#dq-holders tbody tr")).to_have_count(5)

    page.goto(LOAD)
    row.get_by_role("button", name="Pause three").press("Enter")
    expect(row).to_contain_text("paused")
    journal.open_gate("go")
    expect(row.locator("[data-label='Running']")).to_have_text("0")
    expect(backlog).to_have_text("2")
    row.get_by_role("button", name="Resume three").press("Enter")
    expect(row).to_contain_text("7 succeeded")
    expect(row.locator("[data-label='Throughput']")).to_contain_text("/min")

    chart = page.get_by_role("figure").first
    expect(chart.locator(".dq-line")).not_to_have_attribute("d", "")
    chart.press("ArrowLeft")
    expect(chart.locator(".dq-cursor")).to_have_attribute("x", "119")

    chart.blur()
    page.context.clear_cookies()
    expect(page.get_by_role("status")).to_contain_text("may be out of date")


def test_retrying_a_failure_and_fitting_a_phone(fleet, page):
    fleet.start()
    handle, parent = flaky.enqueue("long" * 200, failures=3), awaits_child.enqueue("long" * 200)
    failure(handle)
    parent.result(30)
    set_schedule("nightly", echo, "@daily")

    page.set_viewport_size({"width": 375, "height": 700})
    for url in [
        *(LOAD, f"{LOAD}default/change/", WORKERS, detail(Worker.objects.get())),
        *(WORKFLOWS, f"{WORKFLOWS}matching/delete/", detail(handle), detail(parent)),
        *(SCHEDULES, f"{SCHEDULES}nightly/change/", f"{WORKFLOWS}failures/"),
    ]:
        assert page.goto(url).ok
        assert page.locator("#content").evaluate("e => e.scrollWidth") <= 375, url

    # With the sidebar, a laptop leaves the tables little room.
    limited.override(rate_limit=Rate(1000, 86400))
    limited.pause(7000)
    page.goto(LOAD)
    for width in (1100, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.locator(".dq-page").evaluate("e => e.scrollWidth <= e.clientWidth"), width

    page.goto(f"{WORKFLOWS}failures/")
    page.get_by_role("link", name="try 3").click()
    tracebacks = page.locator(".dq-failure pre:visible")
    expect(tracebacks).to_contain_text(["ValueError: try 3"])
    page.locator("summary", has_text="Attempt 1").press("Enter")
    expect(tracebacks).to_contain_text(["ValueError: try 3", "ValueError: try 1"])
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".dq-status .dq-badge")).to_have_text("succeeded")


def test_a_long_action_goes_on_by_itself(transactional_db, page, monkeypatch):
    monkeypatch.setattr(actions, "PER_REQUEST", 2)
    add_failed(5, labels=["import"])
    add_failed()
    page.goto(WORKFLOWS)
    page.get_by_label("Label").fill(" import ")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Delete…").click()
    expect(page.get_by_text("This applies to 5 workflows.")).to_be_visible()
    page.get_by_role("button", name="sure").click()
    expect(page.locator(".success")).to_have_text("Deleted 5 workflows.")
    assert states() == ["failed"]
