import pytest

from tests.admin.rows import WORKERS, add, add_worker, ago, detail

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, "live"),
        ({"draining": True}, "draining"),
        ({"lease_expires_at": ago(seconds=1)}, "lease expired"),
    ],
)
def test_the_list_shows_status_and_running_count(admin_client, fields, status):
    add(3, "running", worker=add_worker("a", **fields))
    text = admin_client.get(WORKERS).text
    assert f">{status}</span>" in text
    assert '<td class="field-thread_slots">3 / 4</td>' in text
    assert '<td class="field-coroutine_slots">0 / 4</td>' in text


def test_the_list_shows_version_and_memory(admin_client):
    add_worker("a", version="0badc0de", memory=80 * 2**20)
    text = admin_client.get(WORKERS).text
    assert "0badc0de" in text
    assert "80.0\N{NO-BREAK SPACE}MB" in text


def test_workers_are_found_by_queue_host_pid_and_id(admin_client):
    wanted = add_worker("a", host="north", pid=4242)
    add_worker("b")
    for query in [{"queue": "a"}, {"q": "north"}, {"q": "4242"}, {"q": str(wanted.id)}]:
        assert list(admin_client.get(WORKERS, query).context["cl"].result_list) == [wanted]


@pytest.mark.parametrize("allowed", [True, False])
def test_its_workflows_are_shown_to_those_who_may_view_workflows(staff, allowed):
    worker = add_worker("a")
    [row] = add(1, "running", worker=worker)
    client = staff("view_worker", *["view_workflowstatus"] * allowed)
    assert (row.id in client.get(detail(worker)).text) == allowed
