"""`manage.py runworkers` as an operator meets it."""

import os
import signal

import pytest
from django.core.management import CommandError, call_command

from django_durable_queues.models import Worker, WorkflowStatus
from tests.app.workflows.basic import awork, echo, fragile, work
from tests.support import journal
from tests.support.fleet import manage
from tests.support.journal import started, until


def test_it_says_what_it_serves_and_does(fleet):
    handle = echo.using(queue="serial").enqueue()
    others = [echo.enqueue(), echo.using(queue="heavy").enqueue()]
    log = fleet.burst("--queue", "serial", "--queue", "heavy", "--exclude-queue", "heavy").log
    assert "  serial: concurrency=1, ordered\n" in log
    assert "heavy:" not in log
    assert log.count(f"Succeeded {echo.name} {handle.id}") == 1
    assert [other.status() for other in others] == ["enqueued"] * 2
    assert not Worker.objects.exists()


def test_burst_runs_what_is_due_and_leaves_the_rest(fleet):
    due, later = echo.using(run_after=0.01).enqueue(), echo.using(run_after=3600).enqueue()
    line = work.using(queue="serial").enqueue_many((n,) for n in range(20))
    fleet.burst("--processes", 2)
    assert {handle.status() for handle in [due, *line]} == {"succeeded"}
    assert later.status() == "delayed"


def test_call_command_runs_workers_on_the_test_database(fleet, monkeypatch):
    monkeypatch.setenv("TEST_DATABASE_URL", os.environ["TEST_DATABASE_URL"] + "_wrong")
    handle = echo.enqueue(1)
    call_command("runworkers", burst=True, verbosity=0)
    assert handle.result(0) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains(fleet, number):
    supervisor = fleet.start("--threads", 1, "--coroutines", 1)
    running = [body.enqueue("running", gate="go") for body in (work, awork)]
    waiting = work.enqueue("waiting")
    os.kill(started(2)[0].pid, number)  # As a service manager signals every process.
    supervisor.send_signal(number)
    until(lambda: Worker.objects.get().draining)
    journal.open_gate("go")
    assert supervisor.wait(30) == 0
    assert [handle.status() for handle in [*running, waiting]] == ["succeeded"] * 2 + ["enqueued"]


@pytest.mark.parametrize("how", ["second signal", "timeout"])
def test_work_that_is_cut_off_goes_back_to_its_place(fleet, how):
    supervisor = fleet.start("--threads", 1, "--shutdown-timeout", 0.2 if how == "timeout" else 100)
    cut = fragile.enqueue("cut", "go")
    work.enqueue("behind")
    started()
    supervisor.terminate()
    if how == "second signal":
        until(lambda: "Draining" in supervisor.log)
        supervisor.terminate()
    assert supervisor.wait(30) == 0
    assert cut.status() == "enqueued"
    journal.open_gate("go")
    fleet.burst("--threads", 1)
    assert journal.labels("start") == ["cut", "cut", "behind"]


def test_a_burst_prunes(fleet):
    echo.enqueue()
    fleet.burst()
    fleet.burst(DURABLE_QUEUES_RETENTION="0")
    assert not WorkflowStatus.objects.exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--queue", "Serail"], "Did you mean 'serial'"),
        (["--exclude-queue", "heavvy"], "Did you mean 'heavy'"),
        (["--queue", "heavy", "--exclude-queue", "heavy"], "no queue to serve"),
        (["--threads", "0"], "--threads: '0' is not a whole number"),
        (["--shutdown-timeout", "soon"], "'soon' is not a duration"),
    ],
)
def test_bad_flags_are_named(flags, message):
    with pytest.raises(CommandError, match=message):
        call_command("runworkers", *flags)


def test_missing_migrations_are_named(db, cluster):
    url = cluster.create_database("unmigrated")
    enqueue = "from tests.app.workflows.basic import echo; echo.enqueue()"
    for command in (["runworkers"], ["shell", "-c", enqueue]):
        outcome = manage(*command, TEST_DATABASE_URL=url)
        assert outcome.returncode == 1
        assert "Run: manage.py migrate" in outcome.stderr
