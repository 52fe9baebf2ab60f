"""What `manage.py check` says."""

import pytest
from django.core.checks import run_checks

from django_durable_queues import WorkflowQueue, workflow
from tests.support.declarations import temporary_declarations
from tests.support.fleet import manage


def body():
    pass


@pytest.fixture(autouse=True)
def _declarations():
    with temporary_declarations():
        yield


def problems():
    return [(problem.id, problem.msg) for problem in run_checks(tags=["durable_queues"])]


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
