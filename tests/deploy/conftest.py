import json
import subprocess
import sys

import environ
import psycopg
import pytest

from tests.support.fleet import ROOT, environment

MIGRATE = "django.core.management.call_command('migrate', *{!r}.split(), verbosity=0)"


def database(url, **extra):
    return {**environ.Env.db_url_config(url), **extra}


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Project:
    """Runs the project in `project/` with the given settings."""

    def __init__(self, directory, **settings):
        self.variables = {
            "DJANGO_SETTINGS_MODULE": "tests.deploy.project.settings",
            "SETUP": json.dumps(settings),
            "JOURNAL": directory,
        }

    def python(self, code, **variables):
        done = subprocess.run(
            [sys.executable, "-c", f"import django.core.management; django.setup()\n{code}"],
            env=environment(**self.variables, **variables),
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=100,
        )
        assert done.returncode == 0, done.stdout[-12000:]

    def migrate(self, *command_lines):
        self.python("\n".join(map(MIGRATE.format, command_lines)))

    def run_workload(self, poll=60):
        """Polling is slow, so that it cannot hide a missed wake-up."""
        self.python("from tests.deploy.project import workload; workload.run()", POLL=poll)


@pytest.fixture(scope="session")
def template(cluster, tmp_path_factory):
    url = cluster.create_database("deploy_template")
    Project(tmp_path_factory.mktemp("template"), DATABASES={"default": database(url)}).migrate("")
    return "deploy_template"


@pytest.fixture
def url(cluster, template):
    """A migrated database named `deploy`."""
    yield cluster.create_database("deploy", template)
    cluster.drop_database("deploy")
