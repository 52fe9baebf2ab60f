"""What `manage.py check` says."""

from types import SimpleNamespace

import psycopg
import pytest
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from django_durable_queues import WorkflowQueue, checks, workflow
from tests.app.workflows.basic import echo
from tests.support.declarations import temporary_declarations
from tests.support.fleet import manage


def body():
    pass


@pytest.fixture(autouse=True)
def _declarations():
    with temporary_declarations():
        yield


def problems():
    found = run_checks(tags=["durable_queues"])
    assert all(problem.hint for problem in found)
    return [(problem.id, problem.msg) for problem in found]


def test_a_sound_project_has_no_problems():
    assert problems() == []


def test_a_bad_setting_is_named(settings):
    settings.DURABLE_QUEUES = {"LEASE": "soon"}
    ((id, message),) = problems()
    assert id == "durable_queues.E001"
    assert "DURABLE_QUEUES['LEASE']" in message


@pytest.mark.parametrize("command", ["migrate", "runworkers"])
def test_another_kind_of_database_stops_a_command(command):
    outcome = manage(command, TEST_DATABASE_URL="sqlite://:memory:")
    assert outcome.returncode == 1
    assert "(durable_queues.E002)" in outcome.stderr
    assert "'default' is SQLite" in outcome.stderr


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"concurrency": 2, "worker_concurrency": 3}, "worker_concurrency=3 can never be reached"),
        ({"ordered": True}, "ordered=True needs concurrency=1"),
        ({"concurrency": 2, "ordered": True}, "ordered=True needs concurrency=1"),
        ({"halt_on_failure": True}, "needs an ordered queue"),
        ({"concurrency": 1, "ordered": False, "halt_on_failure": True}, "needs an ordered queue"),
    ],
)
def test_a_contradictory_queue_is_named(limits, cause):
    WorkflowQueue("odd", **limits)
    ((id, message),) = problems()
    assert id == "durable_queues.E003"
    assert "'odd'" in message
    assert cause in message


def test_a_workflow_on_an_undeclared_queue_is_named_until_the_queue_is_declared():
    workflow(queue="serials")(body)
    ((id, message),) = problems()
    assert id == "durable_queues.E004"
    assert "tests.test_checks.body" in message
    assert "Did you mean 'serial'?" in message
    WorkflowQueue("serials")
    assert problems() == []


@pytest.mark.parametrize(
    ("change", "id"),
    [({"TEST": {"MIRROR": "primary"}}, "E006"), ({"AUTOCOMMIT": False}, "W002")],
)
def test_an_unsuitable_alias_is_named(monkeypatch, change, id):
    for key, value in change.items():
        monkeypatch.setitem(connection.settings_dict, key, value)
    ((found, message),) = problems()
    assert found == f"durable_queues.{id}"
    assert "'default'" in message


@pytest.mark.parametrize(
    ("methods", "ids"),
    [
        ({"db_for_read": lambda model, **hints: "replica"}, []),
        ({"allow_migrate": lambda db, label, **hints: label != "durable_queues"}, ["E007"]),
        ({"db_for_write": lambda model, **hints: "primary"}, ["E008"]),
    ],
)
def test_a_router_that_disagrees_with_the_setting_is_named(settings, methods, ids):
    settings.DATABASE_ROUTERS = [SimpleNamespace(**methods)]
    assert [id for id, _ in problems()] == [f"durable_queues.{id}" for id in ids]


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ({"default": {"BACKEND": "django_durable_queues.DurableBackend"}}, "is not a backend"),
        ({"default": checks.BACKEND}, "must be a dict"),
        ({"BACKEND": checks.BACKEND, "QUEUES": []}, "must be a dict"),
    ],
)
def test_a_task_backend_that_cannot_be_made_is_named(settings, tasks, cause):
    settings.TASKS = tasks
    checks.register()
    ((id, message),) = problems()
    assert id == "durable_queues.E010"
    assert cause in message


@pytest.mark.parametrize("tasks", [["shop.jobs.nightly"], {"nightly": 3}, None])
def test_a_projects_own_setting_named_tasks_is_left_alone(settings, tasks):
    settings.TASKS = tasks
    assert checks.check_task_backends() == []


def test_a_libpq_without_pipelines_is_named(monkeypatch):
    monkeypatch.setattr(psycopg.capabilities, "has_pipeline", lambda: False)
    ((id, message),) = problems()
    assert (id, "libpq 14" in message) == ("durable_queues.E002", True)


def test_a_context_entry_that_is_no_carrier_is_named(settings):
    settings.DURABLE_QUEUES = {"CONTEXT": ["shop.nowhere.Tenant"]}
    ((id, message),) = problems()
    assert id == "durable_queues.E009"
    assert "shop.nowhere.Tenant" in message


def test_an_enqueue_on_another_database_says_so_though_no_check_has_run(monkeypatch):
    monkeypatch.setattr(connection, "vendor", "sqlite")
    with pytest.raises(ImproperlyConfigured, match="need PostgreSQL"):
        echo.enqueue(1)
