"""Chromium against live workers."""

import pytest
from playwright.sync_api import expect

from django_durable_queues import WorkflowFailed
from django_durable_queues.models import Worker
from tests.admin.rows import LOAD, WORKERS, WORKFLOWS, detail
from tests.app.workflows.basic import flaky, work
from tests.support import journal


def cell(page, queue, label):
    row = page.get_by_role("row").filter(has=page.get_by_role("link", name=queue, exact=True))
    return row.locator(f"[data-label='{label}']")


def test_the_load_follows_the_work(fleet, page):
    handles = [work.using(queue="three").enqueue(n, gate="go") for n in range(5)]
    page.goto(LOAD)
    expect(page.locator(".warning")).to_contain_text("The queue “three” has work")
    expect(cell(page, "three", "Backlog")).to_have_text("5")

    fleet.start(processes=2)
    journal.started(3)
    page.reload()
    expect(page.locator(".warning")).to_have_count(0)
    expect(cell(page, "three", "Running")).to_have_text("3 / 3")
    expect(cell(page, "three", "Backlog")).to_have_text("2")
    expect(cell(page, "three", "Workers")).to_have_text("2")

    cell(page, "three", "Running").get_by_role("link").click()
    expect(page.locator("#result_list tbody tr")).to_have_count(3)
    page.get_by_role("link", name=handles[0].id).click()
    page.locator(".field-worker_link").get_by_role("link").click()
    expect(page.get_by_role("link", name=handles[0].id)).to_be_visible()

    journal.open_gate("go")
    for handle in handles:
        handle.result(timeout=30)
    page.goto(LOAD)
    expect(cell(page, "three", "Running")).to_have_text("0 / 3")


def test_a_failure_leads_to_each_attempts_traceback(fleet, page):
    fleet.start()
    handle = flaky.enqueue("a", failures=9)
    with pytest.raises(WorkflowFailed):
        handle.result(timeout=30)
    page.goto(LOAD)
    cell(page, "default", "Failed").get_by_role("link").click()
    page.get_by_role("link", name=handle.id).click()
    tracebacks = page.locator(".dq-failure pre:visible")
    expect(tracebacks).to_contain_text(["ValueError: try 3"])
    page.get_by_text("Attempt 1").press("Enter")
    expect(tracebacks).to_contain_text(["ValueError: try 3", "ValueError: try 1"])


def test_every_page_fits_a_phone(fleet, page):
    fleet.start()
    handle = work.enqueue("long" * 200, gate="go")
    journal.started()
    page.set_viewport_size({"width": 375, "height": 700})
    for url in [LOAD, WORKFLOWS, detail(handle), WORKERS, detail(Worker.objects.get())]:
        assert page.goto(url).ok
        assert page.locator("#content").evaluate("e => e.scrollWidth") <= 375, url
