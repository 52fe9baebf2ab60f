"""The helpers and the backend in a project of its own, under Django's own commands."""

import os
import subprocess
import sys

import pytest

from tests.support.fleet import ROOT

# Nothing here is the default: an alias of their own, naive times and a strict isolation level.
SETTINGS = """
import environ

SECRET_KEY = "test"
INSTALLED_APPS = ["django_durable_queues", "shop"]
USE_TZ, TIME_ZONE = False, "Europe/Paris"
server = environ.Env().db("SERVER")
server["OPTIONS"] = {"options": "-c default_transaction_isolation=serializable"}
DATABASES = {name: server | {"TEST": {"NAME": f"test_{name}"}} for name in ["default", "queues"]}
DURABLE_QUEUES = {"DATABASE": "queues"}
"""
WORKFLOWS = """
from django_durable_queues import now, sleep, step, workflow

@step(atomic=True)
def nothing():
    pass

@workflow
def nap(seconds):
    before = now()
    nothing()
    sleep(seconds)
    return now().timestamp() - before.timestamp()
"""
TESTS = """
from django.test import TestCase, TransactionTestCase
from django_durable_queues.testing import advance, run_until_idle
from shop.workflows import nap

class Naps:
    databases = "__all__"

    def test_it_wakes_on_time_in_summer_and_in_winter(self):
        for _ in range(3):
            handle = nap.enqueue(120 * 86400)
            run_until_idle(replay=True)
            advance(120 * 86400 - 600)
            self.assertEqual(run_until_idle(), 0)
            advance(600)
            run_until_idle()
            self.assertAlmostEqual(handle.result(), 120 * 86400, delta=300)

class InTransaction(Naps, TestCase):
    pass

class Committing(Naps, TransactionTestCase):
    pass
"""


@pytest.fixture
def manage(tmp_path, cluster):
    (tmp_path / "shop").mkdir()
    files = {"__init__": "", "settings": SETTINGS, "workflows": WORKFLOWS, "tests": TESTS}

    def manage(*args, **more):
        for name, code in (files | more).items():
            (tmp_path / "shop" / f"{name}.py").write_text(code)
        env = {**os.environ, "PYTHONPATH": str(ROOT), "SERVER": cluster.url()}
        command = [sys.executable, "-m", "django", *args, "--settings", "shop.settings"]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stderr

    return manage


def test_the_helpers_work_in_parallel_under_djangos_runner(manage):
    output = manage("test", "--parallel", "2", "--noinput")
    assert "Ran 2 tests" in output, output
    assert "\nOK\n" in output, output


def test_check_reports_the_backend_though_nothing_has_imported_it(manage):
    backend = {"BACKEND": "django_durable_queues.backend.DurableBackend", "QUEUES": "emails"}
    tasks = "from django.tasks import task\n@task(queue_name='emails')\ndef send(): pass"
    output = manage("check", settings=f"{SETTINGS}TASKS = {{'default': {backend}}}", tasks=tasks)
    assert output.count("durable_queues.E011") == 1, output


def test_a_task_may_be_imported_before_its_queue_is_declared(manage):
    backend = {"BACKEND": "django_durable_queues.backend.DurableBackend"}
    output = manage(
        "check",
        settings=f"{SETTINGS}TASKS = {{'default': {backend}}}",
        models="from . import tasks",
        tasks="from django.tasks import task\n@task(queue_name='emails')\ndef send(): pass\n"
        "@task(queue_name='emials')\ndef mistyped(): pass",
        workflows="from django_durable_queues import WorkflowQueue\nfrom .tasks import send\n"
        "WorkflowQueue('emails')",
    )
    assert "E004) Workflow 'shop.tasks.mistyped'" in output, output
    assert "1 issue" in output, output
