"""What installing the app does to a project before anything uses it."""

import subprocess
import sys

import pytest

from tests.support.fleet import ROOT, environment

# The database has no name, so a query would raise.
SCRIPT = """
import sys
import django
from django.conf import settings

settings.configure(
    INSTALLED_APPS=["django_durable_queues"],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql"}},
    DEFAULT_AUTO_FIELD=f"django.db.models.{sys.argv[1]}",
)
django.setup()
assert "django_durable_queues.api" not in sys.modules
import django_durable_queues.api.public, django_durable_queues.testing

from django.apps import apps
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState
from django.core.checks import run_checks

assert run_checks() == []
loader = MigrationLoader(None)
detector = MigrationAutodetector(loader.project_state(), ProjectState.from_apps(apps))
print(detector.changes(loader.graph))
"""


@pytest.mark.parametrize("field", ["AutoField", "SmallAutoField"])
def test_it_makes_no_query_and_needs_no_migration_under_another_default_key(field):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, field], cwd=ROOT, text=True)
    assert output == "{}\n"


def test_the_admin_loads_its_pages_and_the_api_only_when_they_are_used():
    script = "import sys, django; django.setup(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment())
    ours = {name.removeprefix("django_durable_queues.") for name in loaded.decode().split()}
    assert ours & {"admin", "admin.pages", "api.public", "durable"} == {"admin"}
