"""The flags of `runworkers` that serve monitoring and development, and where failures are told."""

import json
import logging
import os
import signal
import threading
from collections import Counter
from unittest.mock import patch

import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.utils.log import AdminEmailHandler

from django_durable_queues import Handle
from django_durable_queues.models import Sample, Worker
from django_durable_queues.worker import mail
from tests.admin.rows import add
from tests.app.workflows.basic import fail, work
from tests.app.workflows.operating import chatters, leaks
from tests.support import journal
from tests.support.journal import started, until

PROJECT = {"DJANGO_SETTINGS_MODULE": "tests.support.mailing_settings"}
HOSTILE = "a\x1b[2J\n2030-01-01 INFO forged"


def test_workers_are_replaced_after_a_count_and_stay_few(fleet):
    handles = [work.enqueue(n, gate="go") for n in range(5)]
    supervisor = fleet.launch("--burst", "--max-workflows", 2)
    started(4)
    until(lambda: Worker.objects.filter(draining=True).count() == 2)
    until(lambda: supervisor.log.count("because it has taken 2 workflows") == 2)
    assert supervisor.log.count("Started worker") == 2
    journal.open_gate("go")
    assert supervisor.wait(60) == 0
    assert sorted(Counter(handle.result(0) for handle in handles).values()) == [1, 2, 2]


def test_a_worker_is_replaced_for_its_memory_once_its_work_is_done(fleet):
    supervisor = fleet.start("--max-memory", "250M")
    (pid,) = supervisor.workers
    assert leaks.enqueue(1).result(30) == pid
    leaking = leaks.enqueue(250, gate="go")
    until(lambda: Worker.objects.filter(pid=pid, draining=True, memory__gt=250e6).exists())
    assert leaks.enqueue(1).result(30) != pid
    assert len({*Worker.objects.values_list("version", flat=True)} - {""}) == 1
    journal.open_gate("go")
    assert leaking.result(30) == pid
    until(lambda: pid not in supervisor.workers)


def test_the_heartbeat_file_lives_as_long_as_the_workers(fleet, tmp_path):
    path = tmp_path / "alive"
    supervisor = fleet.start("--heartbeat-file", path)
    until(path.exists)
    os.utime(path, (0, 0))
    until(lambda: path.stat().st_mtime > 0)
    supervisor.terminate()
    assert (supervisor.wait(30), path.exists()) == (0, False)


def test_reload_follows_edits_and_outlives_a_broken_one(fleet, tmp_path):
    source = tmp_path / "edited" / "workflows.py"
    source.parent.mkdir()
    code = "from django_durable_queues import workflow\n@workflow\ndef answer(): return {}"
    source.write_text(code.format(1))
    supervisor = fleet.start("--reload", poll=0.1, **PROJECT)
    (first,) = Worker.objects.values_list("version", flat=True)
    source.write_text(code.format("(("))
    until(lambda: "Waiting for the code to change" in supervisor.log)
    assert "SyntaxError" in supervisor.log
    until(lambda: not Worker.objects.exists())
    (row,) = add(name="edited.workflows.answer")
    source.write_text(code.format(333))
    assert Handle(row.id).result(30) == 333
    assert Worker.objects.get().version != first
    supervisor.send_signal(signal.SIGTERM)
    assert supervisor.wait(30) == 0


def test_every_line_of_a_json_log_is_an_object(fleet):
    failing, talking = fail.enqueue(HOSTILE), chatters.enqueue(HOSTILE)
    lines = [json.loads(line) for line in fleet.burst("--log-format", "JSON").log.splitlines()]
    (failure,) = (line for line in lines if line["level"] == "ERROR")
    assert (failure["workflow_id"], failure["workflow"]) == (failing.id, fail.name)
    assert "raise ValueError(message)" in failure["traceback"]
    (said,) = (line for line in lines if line["logger"] == "shop")
    assert (said["workflow_id"], said["message"]) == (talking.id, HOSTILE)
    assert Sample.objects.exists()


def test_a_failure_is_logged_as_text_and_mailed_with_its_traceback(fleet, tmp_path):
    handle = fail.enqueue(HOSTILE)
    log = fleet.burst(**PROJECT).log
    assert "        raise ValueError(message)\n" in log
    assert "\x1b" not in log
    assert "\n2030-01-01" not in log
    (sent,) = (path.read_text() for path in (tmp_path / "mail").iterdir())
    assert handle.id in sent
    assert "raise ValueError(message)" in sent


def test_mail_holds_nobody_up_and_is_no_flood():
    server, sent = threading.Event(), []

    class Slow(logging.Handler):
        def handle(self, record):
            server.wait(30)
            sent.append(record)

    mailer = mail.Mailer(Slow())
    for _ in range(100):
        mailer.handle(logging.makeLogRecord({}))
    assert sent == []
    server.set()
    mailer.flush()
    assert len(sent) == mail.MAX_MAILS


def test_logging_can_choose_not_to_mail_and_nothing_is_mailed_twice():
    logger = logging.Logger("django_durable_queues")  # noqa: LOG001
    mail.connect(logger, [AdminEmailHandler()])
    with patch.object(settings, "LOGGING", {"loggers": {logger.name: {"handlers": []}}}):
        mail.connect(logger, [])
    assert logger.handlers == []
    for _ in range(2):
        mail.connect(logger, logger.handlers)
    assert len(logger.handlers) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--max-workflows 0", "'0' is not a whole number"),
        ("--max-memory 512", "'512' is not a size with its unit"),
        ("--heartbeat-file no/such/directory", "is not a file in a directory"),
        ("--heartbeat-file .", "is not a file in a directory"),
        ("--log-format xml", "invalid choice: 'xml'"),
        ("--burst --reload", "cannot --reload"),
    ],
)
def test_bad_flags_are_named(line, message):
    with pytest.raises(CommandError, match=message):
        call_command("runworkers", *line.split())
