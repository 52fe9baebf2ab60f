import logging
import sys
from datetime import timedelta
from http import HTTPMethod, HTTPStatus
from importlib import import_module
from uuid import uuid4

import pytest
from asgiref.sync import async_to_sync
from django import tasks as framework
from django.db import transaction
from django.tasks import exceptions as errors
from django.utils import timezone

import django_durable_queues as dq
from django_durable_queues.api import registry
from django_durable_queues.testing import advance, arun_until_idle, enqueued, run_until_idle
from tests.app.workflows.inline import marks
from tests.backend.task_settings import TASKS
from tests.support import journal
from tests.support.declarations import temporary_declarations

BACKEND = TASKS["default"]["BACKEND"]
MODULE = "tests.backend.some_tasks"


@pytest.fixture
def configure(settings, monkeypatch):
    """Import the tasks afresh under a backend with these parameters."""

    def configure(**params):
        settings.TASKS = TASKS | {"default": TASKS["default"] | params}
        return import_module(MODULE)

    with temporary_declarations():
        monkeypatch.setattr(registry, "implied", set())
        yield configure
    sys.modules.pop(MODULE, None)


@pytest.fixture
def tasks(configure, db):
    return configure()


def plain():
    return "plain"


def test_a_result_follows_its_task_from_enqueue_to_end(tasks):
    result = tasks.add.enqueue(1, b=2)
    assert (result.status, result.args, result.kwargs) == ("READY", [1], {"b": 2})
    assert (result.attempts, result.started_at, result.backend) == (0, None, "default")
    assert [call.id for call in enqueued(tasks.add)] == [result.id]
    run_until_idle()
    assert not result.is_finished
    result.refresh()
    assert (result.status, result.return_value, result.errors) == ("SUCCESSFUL", 3, [])
    assert result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at
    assert result.attempts == 1
    assert tasks.add.get_result(result.id) == result
    assert dq.get_handle(result.id).result() == 3


def test_an_async_task_on_a_queue_that_only_the_settings_name(tasks):
    async def scenario():
        result = await tasks.echo.aenqueue((1, b"two"))
        await arun_until_idle(["emails"])
        await result.arefresh()
        return result, await tasks.echo.aget_result(result.id)

    result, stored = async_to_sync(scenario)()
    assert result.return_value == [[1, "two"]]
    assert (stored.task.queue_name, stored.task.priority) == ("emails", 10)


def test_priority_deferral_and_a_queues_limits_hold(tasks):
    when = timezone.now() + timedelta(hours=1)
    serial = tasks.add.using(queue_name="serial")
    later = serial.using(run_after=when).enqueue(0)
    low, high = serial.enqueue(1), serial.using(priority=5).enqueue(2)
    run_until_idle()
    low, high, later = (tasks.add.get_result(each.id) for each in (low, high, later))
    assert high.finished_at < low.started_at
    assert (later.status, later.task.run_after, low.task.run_after) == ("READY", when, None)
    assert registry.queues["serial"].concurrency == 1
    advance(3600)
    assert run_until_idle() == 1


def test_errors_are_recorded_as_django_records_them(tasks):
    failed, refused = tasks.fail.enqueue(), tasks.unserialisable.enqueue()
    cancelled = tasks.add.enqueue(1)
    dq.get_handle(cancelled.id).cancel()
    cancelled.refresh()
    run_until_idle(raise_errors=False)
    failed.refresh()
    refused.refresh()
    kinds = [[e.exception_class for e in r.errors] for r in (failed, refused, cancelled)]
    assert kinds == [[KeyError], [TypeError], [dq.WorkflowCancelled]]
    assert {failed.status, refused.status, cancelled.status} == {"FAILED"}
    assert (failed.attempts, cancelled.attempts) == (1, 0)
    assert 'raise KeyError("boom")' in failed.errors[0].traceback


def test_subclasses_of_json_types_pass_as_their_values(tasks):
    class Ratio(float):
        pass

    given = {HTTPMethod.GET: [HTTPStatus.OK, True]}
    results = [tasks.echo.enqueue(value=given), tasks.status.enqueue(), tasks.astatus.enqueue()]
    results.append(tasks.add.enqueue(Ratio(0.5), HTTPStatus.OK))
    run_until_idle()
    for result in results:
        result.refresh()
    stored = {"GET": [200, True]}
    assert repr([each.return_value for each in results]) == repr([[stored], stored, stored, 200.5])


@pytest.mark.parametrize("name", ["introspect", "aintrospect"])
def test_a_task_gets_its_context(tasks, name):
    result = getattr(tasks, name).using(priority=7).enqueue("x")
    run_until_idle()
    result.refresh()
    assert result.return_value == [result.id, "RUNNING", ["x"], 1, 7]


def test_signals_carry_the_result_and_the_error(tasks):
    seen = []
    signals = [getattr(framework.signals, f"task_{n}") for n in ("enqueued", "started", "finished")]

    def note(sender, task_result, **kwargs):
        error = sys.exc_info()[0]
        seen.append((sender.__name__, task_result.status, task_result.attempts, error))

    for signal in signals:
        signal.connect(note)
    tasks.fail.enqueue()
    run_until_idle(raise_errors=False)
    for signal in signals:
        signal.disconnect(note)
    assert seen == [
        ("DurableBackend", "READY", 0, None),
        ("DurableBackend", "RUNNING", 1, None),
        ("DurableBackend", "FAILED", 1, KeyError),
    ]


def test_djangos_own_log_lines_are_written(tasks, caplog):
    caplog.set_level(logging.INFO, "django.tasks")
    result = tasks.fail.enqueue()
    run_until_idle(raise_errors=False)
    started, finished = (record for record in caplog.records if record.name == "django.tasks")
    assert started.message == f"Task id={result.id} path={MODULE}.fail state=RUNNING"
    assert (finished.levelname, finished.exc_info[0]) == ("ERROR", KeyError)


def test_steps_and_waits_work_inside_a_task(tasks, done):
    result = tasks.durable.enqueue()
    assert run_until_idle(replay=True) == 2
    result.refresh()
    assert result.status == "RUNNING"
    advance(60)
    assert run_until_idle(replay=True) == 1
    result.refresh()
    assert done == ["before", "after"]
    assert tasks.add.get_result(result.return_value[1]).return_value == 1
    assert result.attempts == 1


def test_a_task_enqueues_inside_its_own_transactions(tasks):
    tasks.in_transactions.using(queue_name="emails").enqueue()
    run_until_idle("emails")
    assert [call.args for call in enqueued(tasks.add)] == [(1,), (2,), (1,)]


def test_a_retried_task_may_enqueue_something_else(configure, db):
    result = configure(OPTIONS={"RETRIES": 1, "backoff": 60}).second_time.enqueue()
    run_until_idle()
    result.refresh()
    assert (result.status, result.attempts, len(result.errors)) == ("READY", 1, 1)
    first = result.started_at
    advance(60)
    assert run_until_idle() == 2
    result.refresh()
    assert (result.status, result.attempts, len(result.errors)) == ("SUCCESSFUL", 2, 1)
    assert first == result.started_at < result.last_attempted_at


def test_settings_give_a_backoff_by_its_keywords(configure, db):
    backoff = {"initial": 60, "factor": 10, "maximum": 600, "jitter": 0}
    configure(OPTIONS={"retries": 2, "backoff": backoff}).fail.enqueue()
    ran = []
    for seconds in (0, 60, 500, 100):
        advance(seconds)
        ran.append(run_until_idle(raise_errors=False))
    assert ran == [1, 1, 0, 1]


def test_options_follow_the_settings_of_each_test(configure, db):
    for retries, status in [(0, "FAILED"), (1, "READY"), (0, "FAILED")]:
        result = configure(OPTIONS={"retries": retries, "backoff": 60}).fail.enqueue()
        run_until_idle(raise_errors=False)
        result.refresh()
        assert result.status == status


def test_the_decorator_takes_a_workflows_policies(tasks):
    framework.task(retries=3, timeout=5)(plain)
    workflow = registry.workflows[f"{__name__}.plain"]
    assert (workflow.retries.limit, workflow.timeout) == (3, 5)
    with pytest.raises(errors.InvalidTask, match="retries must be at least 0"):
        framework.task(retries=-1)(also_plain)


def also_plain():
    pass


def test_an_enqueue_rolls_back_and_bad_input_is_refused(tasks):
    with transaction.atomic():
        lost = tasks.add.enqueue(1)
        transaction.set_rollback(True)
    for id in (lost.id, "nonsense", 5, str(uuid4()), marks.enqueue().id):
        with pytest.raises(errors.TaskResultDoesNotExist):
            tasks.add.get_result(id)
    with pytest.raises(errors.TaskResultMismatch):
        tasks.fail.get_result(tasks.add.enqueue(1).id)
    with pytest.raises(TypeError, match="Unsupported type"):
        tasks.add.enqueue(timezone.now())
    with pytest.raises(errors.InvalidTask, match="'typo' is not valid"):
        tasks.add.using(queue_name="typo")


def test_without_a_list_of_queues_any_declared_queue_will_do(configure, db):
    dq.WorkflowQueue("emails")
    tasks = configure(QUEUES=None)
    tasks.add.using(queue_name="serial").enqueue(1)
    with pytest.raises(errors.InvalidTask, match="Did you mean 'serial'"):
        tasks.add.using(queue_name="serail").enqueue(1)


def test_with_an_empty_list_a_decorator_declares_its_queue(configure, db):
    tasks = configure(QUEUES=[])
    tasks.echo.enqueue(1)
    assert run_until_idle() == 1
    with pytest.raises(errors.InvalidTask, match="So that workers serve it"):
        tasks.echo.using(queue_name="unheard_of").enqueue(1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"QUEUES": "emails"}, "must be a list"),
        ({"QUEUES": [""]}, "A queue's name"),
        ({"OPTIONS": {"retrys": 1}}, "Did you mean 'retries'?"),
        ({"OPTIONS": {"timeout": "soon"}}, "timeout must be"),
        ({"OPTIONS": {"backoff": {"first": 1}}}, "unexpected keyword argument 'first'"),
        ({"OPTIONS": []}, "must be a dict"),
        ({"QUEUE": []}, "is not a setting"),
    ],
)
def test_a_misconfigured_backend_is_a_check_error(configure, settings, params, message):
    settings.TASKS = {"default": {"BACKEND": BACKEND, **params}}
    (error,) = framework.task_backends["default"].check()
    assert (error.id, bool(error.hint)) == ("durable_queues.E011", True)
    assert message in error.msg


def test_real_workers_find_tasks_and_queues_by_themselves(configure, fleet):
    tasks = configure()
    results = [
        tasks.echo.enqueue("x"),
        tasks.elsewhere.using(backend="default").enqueue(),
        tasks.crashes_once.using(queue_name="serial").enqueue(),
    ]
    fleet.start("--threads", 1, DJANGO_SETTINGS_MODULE="tests.backend.task_settings")
    assert [dq.get_handle(r.id).result(60) for r in results] == [["x"], "moved", None]
    crashed = results[2]
    journal.until(lambda: [crashed.id, "SUCCESSFUL"] in journal.labels("finished"))
    crashed.refresh()
    assert len(set(crashed.worker_ids)) == 2
    assert crashed.errors[0].exception_class is dq.WorkflowFailed
    doomed = tasks.always_crashes.enqueue()
    journal.until(lambda: [doomed.id, "FAILED"] in journal.labels("finished"))


def test_a_failed_task_is_mailed_once(configure, fleet, tmp_path):
    tasks = configure()
    failed = tasks.fail.enqueue()
    tasks.fails_at_once_elsewhere.enqueue()
    fleet.burst(DJANGO_SETTINGS_MODULE="tests.backend.task_settings", MAILS_ADMINS=1)
    mails = "".join(path.read_text() for path in (tmp_path / "mail").iterdir())
    assert failed.id in mails
    assert mails.count("Subject: [Django] ERROR: Failed") == 1
    assert mails.count("Subject: [Django] ERROR: Task id") == 1
