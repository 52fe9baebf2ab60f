from datetime import UTC, datetime
from decimal import Decimal
from html import unescape
from uuid import UUID

import pytest

from django_durable_queues import arguments, values
from django_durable_queues.models import Failure, State, WorkflowStatus
from django_durable_queues.store.reports import listing
from tests.admin.rows import WORKFLOWS, add, add_failed, add_worker, ago, anchor, detail


def ids(rows):
    return [str(row.id) for row in rows]


@pytest.fixture
def listed(admin_client):
    return lambda **query: ids(admin_client.get(WORKFLOWS, query).context["cl"].result_list)


def test_the_newest_come_first(listed):
    rows = add(3)
    assert listed() == ids(reversed(rows))


def test_the_backlog_is_in_the_order_of_the_line(listed):
    ordinary, urgent = add(2), add(priority=1)
    assert listed(state="enqueued") == ids(urgent + ordinary)


def test_each_state_can_be_listed(listed):
    rows = {s: add(1, s, worker=add_worker() if s == "running" else None) for s in State.values}
    for state, expected in rows.items():
        assert listed(state=f" {state.upper()} ") == ids(expected)


def test_filters_combine_and_take_names_that_no_code_declares(listed):
    wanted = add(1, "failed", queue="old", name="gone")
    add(1, "failed", queue="old")
    add(1, "failed", name="gone")
    add(queue="old", name="gone")
    assert listed(queue="old", name="gone", state="failed") == ids(wanted)


def test_search_finds_an_id_or_key_however_old(listed, monkeypatch):
    monkeypatch.setattr(listing, "WINDOW", 1)
    [row] = add(idempotency_key="order 17")
    add(3)
    assert listed(q=f" {row.id.upper()} ") == listed(q="order 17 ") == [row.id]
    assert listed(q="order") == []


@pytest.mark.parametrize("state", ["", "succeeded"])
def test_a_long_history_is_searched_a_window_at_a_time(admin_client, monkeypatch, state):
    monkeypatch.setattr(listing, "WINDOW", 2)
    rows = add(5, "succeeded")
    for row in rows:
        WorkflowStatus.objects.filter(id=row.id).update(finished_at=ago())
    query, windows = f"?queue=default&state={state}", []
    while query:
        response = admin_client.get(WORKFLOWS + query)
        query = response.context["cl"].older_url
        assert ("Search older workflows" in response.text) == bool(query)
        windows.append(ids(response.context["cl"].result_list))
    assert len(windows) == 3
    assert [id for window in windows for id in window] == ids(reversed(rows))


def test_failures_on_several_queues_are_searched_a_window_at_a_time(admin_client, monkeypatch):
    monkeypatch.setattr(listing, "WINDOW", 12)
    rows = [row for queue in "abaaacaabaaa" for row in add(1, "failed", queue=queue)]
    query, windows = "?state=failed", []
    while query:
        changes = admin_client.get(WORKFLOWS + query).context["cl"]
        query = changes.older_url
        windows.append(ids(changes.result_list))
    assert len(windows) > 2
    assert [id for window in windows for id in window] == ids(reversed(rows))
    quiet = admin_client.get(WORKFLOWS, {"state": "failed", "queue": "b"}).context["cl"]
    assert (quiet.result_count, quiet.older_url) == (2, None)


def test_counting_stops_and_the_page_says_so(admin_client, monkeypatch):
    monkeypatch.setattr(listing, "MAX_LISTED", 60)
    add(59)
    assert "Only the first" not in admin_client.get(WORKFLOWS).text
    add(9)
    assert "Only the first 60 are counted" in admin_client.get(WORKFLOWS).text


@pytest.mark.parametrize(
    "query", ["before=x", "state=succeeded&before=%00", "state=failed&before=x"]
)
def test_a_bad_window_leads_back_to_the_list(admin_client, query):
    assert admin_client.get(f"{WORKFLOWS}?{query}").url == f"{WORKFLOWS}?e=1"


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("state=done", "“done” is not one of: enqueued"),
        ("queue=%00", "by queue matches nothing"),
        ("label=a%00", "by label matches nothing"),
        ("since=yesterday-ish", "is not a time"),
        ("until=99999999w", "is not a time"),
        ("parent=7", "“7” is not an id"),
        ("q=%00", "Null characters"),
    ],
)
def test_a_bad_filter_is_refused_by_name_and_matches_nothing(admin_client, query, reason):
    add()
    response = admin_client.get(f"{WORKFLOWS}?{query}")
    assert reason in response.text
    assert not response.context["cl"].result_list


def test_times_are_taken_as_people_type_them(listed):
    old = add(created_at=datetime(2020, 1, 2, 12, tzinfo=UTC))
    recent, new = add(created_at=ago(hours=3)), add()
    assert listed(since=" 2H ") == ids(new)
    assert listed(since="1 day ago", until="2h") == ids(recent)
    assert listed(since="2020-01-02", until="2020-01-02T13:00") == ids(old)
    assert listed(until="0001-01-02") == []


def test_a_time_filter_goes_straight_to_its_window(admin_client, monkeypatch):
    monkeypatch.setattr(listing, "WINDOW", 2)
    then = ago(days=9)
    [old] = add(created_at=then)
    id = UUID(int=int(then.timestamp() * 1000) << 80 | 1)
    WorkflowStatus.objects.filter(id=old.id).update(id=id)
    add(6)
    changes = admin_client.get(WORKFLOWS, {"until": "7d"}).context["cl"]
    assert (ids(changes.result_list), changes.older_url) == ([str(id)], None)


def test_a_label_or_parent_is_found_however_old(listed, monkeypatch):
    monkeypatch.setattr(listing, "WINDOW", 1)
    [parent] = add(labels=["tenant=7", "urgent"])
    child = add(parent_id=parent.id, relation="child")
    add(3, labels=["tenant=70"])
    assert listed(label=" tenant=7") == [parent.id]
    assert listed(parent=parent.id) == ids(child)


def test_search_finds_every_kind_of_key(listed, monkeypatch):
    monkeypatch.setattr(listing, "WINDOW", 2)
    old = add(dedup_key="k") + add(partition_key="k")
    add(3)
    recent = add(1, "succeeded", partition_key="k")
    assert listed(q="k") == ids(reversed(old + recent))


def test_failures_are_grouped_by_error_and_lead_to_their_lists(admin_client):
    keys = add_failed(2, "KeyError", "first") + add_failed(1, "KeyError", "second")
    [other] = add_failed(1, "OSError", attempt=2)
    Failure.objects.create(workflow=other, attempt=2, error_type="EOFError", message="")
    add_failed(4, "KeyError", queue="other")
    rows = admin_client.get(f"{WORKFLOWS}failures/?queue=default").context["rows"]
    assert [(anchor(row["error"])[0], row["count"]) for row in rows] == [
        ("KeyError", "3"),
        ("EOFError", "1"),
    ]
    assert (anchor(rows[0]["latest"])[0], rows[0]["others"]) == ("second", 1)
    _, url = anchor(rows[0]["error"])
    assert {*ids(admin_client.get(url).context["cl"].result_list)} == {*ids(keys)}
    assert not admin_client.get(WORKFLOWS, {"error": "OSError"}).context["cl"].result_list


def test_a_filter_that_would_scan_the_table_is_refused(admin_client):
    assert admin_client.get(WORKFLOWS, {"arguments__contains": "x"}).status_code == 400


@pytest.mark.parametrize("use_tz", [True, False])
def test_times_are_local_and_to_the_second(admin_client, settings, use_tz):
    [row] = add(due_at=datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC))
    settings.USE_TZ, settings.TIME_ZONE = use_tz, "Asia/Tokyo"
    assert "Jan. 2, 2030 12:04:05" in admin_client.get(detail(row)).text


def test_arguments_and_result_are_decoded(admin_client):
    call = arguments.encode([(1, "é")], {"price": Decimal("1.50")})
    [row] = add(1, "succeeded", arguments=call, result=values.encode({b"ok"}, "result"))
    text = unescape(admin_client.get(detail(row)).text)
    assert "(1, 'é'),\nprice=Decimal('1.50')" in text
    assert "{b'ok'}" in text


@pytest.mark.parametrize("size", [50_000, 5_000_000])
def test_a_huge_value_is_shortened(admin_client, size):
    [row] = add(arguments=arguments.encode(["x" * size], {}))
    text = admin_client.get(detail(row)).text
    assert "characters cut" in text
    assert len(text) < 40_000


def test_a_value_from_a_later_release_is_shown_as_stored(admin_client):
    [row] = add(arguments="[99,[],12345]")
    text = admin_client.get(detail(row)).text
    assert "[99,[],12345]" in text
    assert "cannot be decoded" in text


def test_the_last_attempts_show_their_tracebacks(admin_client):
    [row] = add(1, "failed")
    Failure.objects.bulk_create(
        Failure(workflow=row, attempt=n, error_type="E", message="m", traceback=f"trace {n}.")
        for n in range(1, 22)
    )
    text = admin_client.get(detail(row)).text
    assert text.index("trace 21.") < text.index("trace 2.")
    assert "trace 1." not in text
    assert "trace 1." in admin_client.get(detail(row), {"attempts": 2}).text


def test_a_failure_is_summed_up_without_its_line_breaks_or_a_result(admin_client):
    [row] = add_failed(message="no such key\nDETAIL: 7")
    assert "no such key DETAIL: 7" in admin_client.get(f"{WORKFLOWS}failures/").text
    text = admin_client.get(detail(row)).text
    assert "“ValueError: no such key”" in text
    assert "\\n" not in text
    assert "field-outcome" not in text
