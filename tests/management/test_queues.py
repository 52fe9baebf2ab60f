"""`manage.py queues` as an operator meets it."""

import json
import re
import subprocess
from datetime import timedelta
from io import StringIO
from pathlib import Path
from uuid import UUID, uuid4

import pytest
from django.core.management import load_command_class
from django.utils import timezone

from django_durable_queues import Rate, get_handle
from django_durable_queues.models import Queue, WorkflowStatus
from django_durable_queues.store import bulk
from tests.app.workflows.basic import echo, fail, limited
from tests.app.workflows.operating import divides
from tests.support.claimant import Claimant, handle_in, ids
from tests.support.fleet import MANAGE, ROOT, environment, manage

HOSTILE = "a\x1b[2J\r\nState: succeeded\x9b\u202e"


def test_status_shows_the_load_and_checks_the_warnings(queues):
    echo.using(queue="three").enqueue_many([()] * 5)
    assert queues.refused("status", "--check") == (3, "There are warnings: no_worker.")
    assert "no live worker serves it" in queues.out.getvalue()
    Claimant().claim("three", 3)
    status = queues.json("status", " three ", "--check")
    (three,), (worker,) = status["queues"], status["workers"]
    assert (three["running"], three["enqueued"], three["held_back"]) == (3, 2, "concurrency")
    assert (three["limits"], worker["state"], status["warnings"]) == (
        {"concurrency": 3},
        "live",
        [],
    )
    assert re.search(r"^three +1 +3 +2 +0 +0 +0 .* concurrency=3$", queues(), re.MULTILINE)


def test_pause_resume_and_why(queues):
    handle, worker = echo.enqueue(), Claimant()
    (paused,) = queues.json("pause", "default", "--until", "2H")
    assert paused["until"] == Queue.objects.get(name="default").paused_until.isoformat()
    assert queues("pause", "default") == "Paused default until it is resumed.\n"
    assert queues("why", f" {handle.id.upper()} ").startswith("paused: ")
    assert worker.claim() == []
    queues("resume", "default")
    assert queues.json("why", handle.id)["code"] == "ready"
    assert ids(worker.claim()) == [handle.id]


def test_limit_overrides_lifts_and_restores(queues):
    shown = queues("limit", "limited", "--concurrency", "1,000", "--rate-limit", "5 per minute")
    assert re.search(r"^concurrency +10 +1000$", shown, re.MULTILINE)
    assert limited.stats().limits.rate_limit == (Rate(5, 60),)
    queues("limit", "limited", "--concurrency", "None")
    assert queues.json("limit", "limited", "--clear", "rate-limit")["limits"] == {}
    assert queues.json("limit", "limited", "--clear")["limits"] == {"concurrency": 10}


def test_list_filters(queues):
    failed = handle_in("failed", fail.using(labels={"team": "a"}))
    keyed = echo.using(queue="accounts", partition_key="k", labels=["x", "y"]).enqueue()
    low, high = (echo.using(priority=priority).enqueue() for priority in (0, 5))
    WorkflowStatus.objects.filter(id__in=[failed.id, low.id]).update(
        created_at=timezone.now() - timedelta(days=2)
    )
    assert queues.ids() == ids([high, keyed, low, failed])
    assert queues.ids("--state", " ENQUEUED ", "--limit", 2) == ids([high, keyed])
    assert "Raise --limit" in queues.err.getvalue()
    for filters, matches in [
        (["--state", "failed,cancelled"], [failed]),
        (["--error", "valueerror"], [failed]),
        (["--name", "fail"], [failed]),
        (["--label", "team=a"], [failed]),
        (["--label", "x", "--label", "y"], [keyed]),
        (["--key", "k"], [keyed]),
        (["--queue", "accounts", "--queue", "serial"], [keyed]),
        (["--until", "1d"], [low]),
        (["--since", "2h", "--queue", "default"], [high, failed]),
    ]:
        assert queues.ids(*filters) == ids(matches), filters


def test_retry_cancel_and_delete(queues, monkeypatch):
    monkeypatch.setattr(bulk, "BATCH", 2)
    failed, cancelled = handle_in("failed", echo), handle_in("cancelled", echo)
    echo.enqueue_many([()] * 4)
    assert queues("retry", "--all") == "Retried 1 workflow.\n"
    assert (failed.status(), cancelled.status()) == ("enqueued", "cancelled")
    assert queues.refused("retry", failed.id, cancelled.id)[0] == 1
    assert cancelled.status() == "enqueued"
    assert queues.refused("delete", failed.id)[0] == 1
    assert "No workflow has the id" in queues.refused("cancel", failed.id, uuid4())[1]
    assert queues("cancel", "--all", "--dry-run") == "Would cancel 6 workflows.\n"
    assert queues.json("cancel", "--queue", "default") == {"matched": 6, "cancelled": 6}
    assert queues.err.getvalue().startswith("2 of 6 (33%)\n")
    assert queues.json("delete", failed.id)["deleted"] == 1
    assert queues.json("prune")["pruned"] == 0
    assert queues.json("prune", "--older-than", "0s")["pruned"] == 5


@pytest.mark.parametrize(("answer", "state"), [("\n", "enqueued"), (" Y\n", "cancelled")])
def test_a_person_at_a_terminal_is_asked_first(queues, monkeypatch, answer, state):
    terminal = type("Terminal", (StringIO,), {"isatty": lambda self: True})
    monkeypatch.setattr("sys.stdin", terminal(answer))
    handle = echo.enqueue()
    (queues if state == "cancelled" else queues.refused)("cancel", "--all")
    assert (queues.err.getvalue(), handle.status()) == ("Cancel 1 workflow? [y/N] ", state)


def test_enqueue_waits_and_show_tells_what_happened(queues, fleet):
    assert queues.refused("enqueue", "basic.echo", "--wait", "0s")[0] == 4
    fleet.start()
    for words, result in [
        (["42"], 42),
        (["007"], "007"),
        (['"42"'], "42"),
        (["NaN"], "NaN"),
        (["--args", "[[1.50]]"], [1.5]),
        (["--kwargs", '{"value": {"a": null}}'], {"a": None}),
    ]:
        assert queues.json("enqueue", "basic.echo", *words, "--wait")["result"] == result
    assert queues.refused("enqueue", "divides", 2, 0, "--wait")[1].startswith("ZeroDivisionError")
    id = queues.out.getvalue().strip()
    shown = queues.json("show", id)
    assert [step["state"] for step in shown["steps"]] == ["succeeded", "failed"]
    assert (shown["name"], shown["arguments"]) == (divides.name, {"args": [2, 0], "kwargs": {}})
    assert "return a / b" in queues("show", id)


def test_enqueue_takes_the_options_of_using(queues):
    words = ["enqueue", echo.name, "--queue", "accounts", "--partition-key", "k", "--label", "x"]
    words += ["--run-after", "2h", "--priority", "-5", "--idempotency-key", "once"]
    id = queues(*words).strip()
    row = WorkflowStatus.objects.get()
    assert (row.queue, row.partition_key, row.labels, row.priority) == ("accounts", "k", ["x"], -5)
    assert get_handle(id).status() == "delayed"
    assert queues.json(*words) == {"id": id, "created": False}


def test_users_text_stays_text_and_a_huge_value_is_shortened(queues):
    keyed = echo.using(queue="accounts", partition_key=HOSTILE, labels=[HOSTILE])
    value = [HOSTILE, float("nan"), {(1, 2): b"\0"}, 10**5000]
    handle, huge, worker = keyed.enqueue(value), echo.enqueue("x" * 10**6), Claimant()
    worker.fail(*worker.claim("accounts"), ValueError(HOSTILE))
    for words in [["list"], ["show", handle.id], ["why", handle.id], ["status"]]:
        for text in (queues(*words), queues(*words, "--json")):
            assert text.replace("\n", "").isprintable()
            assert "\nState: succeeded" not in text
    assert queues.refused("pause", HOSTILE)[1].isprintable()
    assert queues.json("show", handle.id)["arguments"]["args"][0][:2] == [HOSTILE, "nan"]
    assert len(queues("show", huge.id)) < 20_000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("status serail", "Did you mean 'serial'"),
        ("why 12", "'12' is not a workflow id"),
        (f"show {UUID(int=1)}", "No workflow has the id"),
        (f"why {UUID(int=1)}", "No workflow has the id"),
        ("list --state canceled", "Did you mean 'cancelled'"),
        ("list --since 01/02/2030", "'01/02/2030' is not a time"),
        ("list --name divids", "No workflow is named 'divids'"),
        ("list --key \udcff", "lone surrogate"),
        ("enqueue basic.echo 1 2", "too many positional arguments"),
        ("enqueue basic.echo {a:1}", "is not valid JSON"),
        ("enqueue basic.echo 1.10", "would become 1.1"),
        ("enqueue basic.echo --kwargs []", "is not JSON of the form"),
        ("enqueue basic.echo --queue accounts", "needs a partition_key"),
        ("pause default serail", "No queue is named 'serail'"),
        ("pause default --until 2020-01-01", "which has passed"),
        ("limit serial --concurrency 2", "must stay 1"),
        ("limit limited --concurrency 0", "pause the queue"),
        ("limit limited --rate-limit fast", "'fast' is not a rate"),
        ("limit limited --clear concurency", "Did you mean 'concurrency'"),
        ("cancel", "Give either ids"),
        ("delete --queue=", "must have 1 to 255 characters"),
        ("move serial serial", "are both 'serial'"),
        ("move serial serail", "No queue named 'serail' is declared"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(queues, line, message):
    assert message in queues.refused(*line.split())[1]
    assert not Queue.objects.exists()
    assert not WorkflowStatus.objects.exists()


def test_from_a_shell(queues, cluster):
    echo.enqueue_many([()] * 500)
    checked = manage("queues", "status", "--check", "--json", "--settings", "tests.settings")
    assert checked.returncode == 3
    assert json.loads(checked.stdout)["warnings"][0]["code"] == "no_worker"
    assert manage("queues", "list", "--state", "nope").returncode == 2
    unmigrated = manage("queues", "list", TEST_DATABASE_URL=cluster.url())
    assert unmigrated.returncode == 1
    assert unmigrated.stderr.endswith("Run: manage.py migrate\n")
    command = [*MANAGE, "queues", "list", "--limit", "500", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), cwd=ROOT, **pipes) as listing:
        listing.stdout.close()
        assert listing.stderr.read() == b""


def test_the_reference_has_every_subcommand_and_flag():
    reference = Path(ROOT, "docs/reference/commands.md").read_text()
    queues, runworkers = (
        load_command_class("django_durable_queues", name).create_parser("manage.py", name)
        for name in ("queues", "runworkers")
    )
    (choices,) = (action.choices for action in queues._actions if action.dest == "subcommand")
    djangos = {"--version", "--help", "--traceback", "--no-color", "--force-color"}
    djangos |= {"--skip-checks", "--pythonpath", "--settings"}
    usage = "".join(parser.format_usage() for parser in [runworkers, *choices.values()])
    wanted = {*re.findall(r"--[a-z-]+", usage), *(f"queues {name}" for name in choices)}
    assert [each for each in wanted - djangos if each not in reference] == []
