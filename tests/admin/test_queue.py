"""A queue's page, and what the load says binds it."""

import json
from datetime import timedelta
from html import unescape

import pytest

from django_durable_queues import Rate, get_handle
from django_durable_queues.models import Queue, Sample, Start, Ticket
from django_durable_queues.store.reports import details, load
from django_durable_queues.store.reports.counts import Count
from tests.admin.rows import LOAD, add, add_worker, ago

pytestmark = pytest.mark.django_db

KEYED = {"partitioned": True}


def post(client, path, **data):
    return unescape(client.post(LOAD + path, data, follow=True).text)


@pytest.mark.parametrize(
    ("limits", "running", "code", "binding"),
    [
        ({"concurrency": 2, "worker_concurrency": 2}, [1, 1], "concurrency", "concurrency"),
        (
            {"concurrency": 9, "worker_concurrency": 2},
            [2, 2],
            "worker_concurrency",
            "worker_concurrency",
        ),
        ({"worker_concurrency": 2}, [2, 1], None, None),
        ({"host_concurrency": 3}, [2, 1], "host_concurrency", "host_concurrency"),
        ({"rate_limit": [[9, 1], [5, 600]]}, [0, 0], "rate_limit", "rate_limit"),
        ({"rate_limit": [[6, 600]]}, [0, 0], None, None),
        (
            KEYED | {"partition_concurrency": 2},
            [1, 1],
            "partition_concurrency",
            "partition_concurrency",
        ),
        (KEYED | {"partition_concurrency": 3}, [1, 1], None, None),
        (
            KEYED | {"partition_rate_limit": [[5, 600]]},
            [0, 0],
            "rate_limit",
            "partition_rate_limit",
        ),
        ({}, [4, 4], "workers_busy", None),
        ({}, [], "no_worker", None),
    ],
)
def test_what_binds_is_what_why_says_of_the_head(limits, running, code, binding):
    Queue.objects.create(name="q", declared=limits)
    key = "k" if limits.get("partitioned") else None
    for count in running:
        add(count, "running", queue="q", partition_key=key, worker=add_worker("q"))
    for scope in ("", "=k"):
        times = {"at": ago(seconds=5), "expires_at": ago(hours=-1)}
        Start.objects.create(queue="q", scope=scope, total_before=7, count=5, **times)
    Ticket.objects.create(queue="q", key="k", due_at=ago(minutes=-9))
    assert load.read({})["q"].held_back is None
    [head] = add(queue="q", partition_key=key)
    read = load.read({})["q"]
    assert read.held_back == code
    assert [each.limit for each in read.usage if each.binds] == [binding] * bool(binding)
    assert get_handle(head.id).why().code == (code or "ready")


def test_an_override_stands_beside_the_declared_value_until_it_is_restored(admin_client):
    text = post(admin_client, "three/override/", limit="concurrency", value=" 1,200 ")
    assert "Changed concurrency of “three” from 3 to 1,200." in text
    post(admin_client, "three/override/", limit="rate_limit", value="10/s + 100 per minute")
    rows = admin_client.get(f"{LOAD}three/change/").context["limits"]
    assert (rows[0]["declared"], rows[0]["in_force"], rows[0]["overridden"]) == ("3", "1200", True)
    post(admin_client, "three/override/", limit="concurrency", value="None")
    assert Queue.objects.get().limits.concurrency is None
    post(admin_client, "three/restore/", limit="concurrency")
    limits = Queue.objects.get().limits
    assert (limits.concurrency, limits.rate_limit) == (3, (Rate(10, 1), Rate(100, 60)))


@pytest.mark.parametrize(
    ("path", "data", "reason"),
    [
        ("three/override/", {"limit": "concurrency", "value": "0"}, "pause the queue"),
        ("three/override/", {"limit": "concurrency", "value": ""}, "not a whole number"),
        ("three/override/", {"limit": "rate_limit", "value": "10"}, "is not a rate"),
        ("three/override/", {"limit": "ordered", "value": "1"}, "is not a limit"),
        ("three/override/", {"limit": "partition_concurrency", "value": "1"}, "needs keys"),
        ("serial/override/", {"limit": "concurrency", "value": "2"}, "the queue is ordered"),
        ("three/restore/", {"limit": ""}, "not overridden"),
        ("three/pause/", {"until": "soon"}, "is not a time"),
        ("three/pause/", {"until": "2001-01-01"}, "in the past"),
        ("nowhere/pause/", {}, "no longer exists"),
    ],
)
def test_bad_input_is_refused_by_name(admin_client, path, data, reason):
    assert reason in post(admin_client, path, **data)
    assert not Queue.objects.exists()


@pytest.mark.parametrize("use_tz", [True, False])
def test_a_pause_may_have_an_end(admin_client, settings, use_tz):
    settings.USE_TZ = use_tz
    assert "paused for 1 h 59 min" in post(admin_client, "three/pause/", until="2h")
    assert ">paused<" in post(admin_client, "heavy/pause/")


def test_next_in_line_follows_priority_across_names_and_the_turns_of_keys():
    rows = add(name="b") + add(name="a") + add(name="b")
    urgent = add(name="c", priority=5)
    assert [str(row.id) for row in details.next_in_line("default")] == [r.id for r in urgent + rows]
    hot, [quiet] = add(30, queue="q", partition_key="hot"), add(queue="q", partition_key="quiet")
    Ticket.objects.bulk_create(Ticket(queue="q", key=key) for key in ("hot", "quiet"))
    assert [str(r.id) for r in details.next_in_line("q")[:3]] == [hot[0].id, quiet.id, hot[1].id]


@pytest.mark.parametrize("backlog", [8, details.MAX_KEYED + 1])
def test_the_busiest_keys_come_first(backlog):
    add(3, partition_key="small")
    add(5, partition_key="large")
    add(2, "running", partition_key="running", worker=add_worker())
    assert [key[:3] for key in details.busiest_keys("default", backlog)] == [
        ("large", 0, Count(5)),
        ("small", 0, Count(3)),
        ("running", 2, Count(0)),
    ]


def test_run_times_are_percentiles_by_workflow():
    end = ago()
    for seconds in range(1, 101):
        add(1, "succeeded", started_at=end - timedelta(seconds=seconds), finished_at=end)
    add(1, "cancelled", started_at=ago(days=1))
    add(1, "succeeded", queue="other", started_at=ago(days=1))
    assert details.run_times("default") == [("job", 100, [50, 95, 99, 100])]


@pytest.mark.parametrize(("name", "period", "gap"), [("hour", 10, 1800), ("week", 3600, 86400)])
def test_a_chart_is_scaled_to_its_peak_and_broken_where_nobody_sampled(
    admin_client, name, period, gap
):
    for age, backlog in [(gap, 170), (0, 50)]:
        at, zeros = ago(seconds=age), dict.fromkeys(["oldest_wait", "failed", "waited"], 0)
        Sample.objects.create(
            queue="",
            period=period,
            at=at,
            until=at,
            seconds=10,
            backlog=backlog,
            succeeded=30,
            **zeros,
        )
    backlog, throughput, _ = admin_client.get(LOAD, {"range": name}).context["history"]["charts"]
    assert (backlog["top"], backlog["peak"], throughput["peak"]) == ("200", "170", "3/s")
    [first, last] = backlog["series"][0]["line"].split("M")[1:]
    assert (first.split()[-1], last.split()[-1]) == ("15.0", "75.0")
    assert list(json.loads(backlog["readings"]).values())[-1] == ["now", "50"]
