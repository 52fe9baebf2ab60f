import os
from itertools import count
from unittest.mock import patch

import environ
import pytest
from django.conf import settings
from django.db import connection
from django.test import TransactionTestCase
from hypothesis import settings as hypothesis

from django_durable_queues import WorkflowQueue
from tests.app.workflows import inline
from tests.support.cluster import Cluster
from tests.support.declarations import temporary_declarations

# Container images often set this, and then each process that a test starts compiles all it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

hypothesis.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.load_profile("seeded")

WRITTEN_TABLES = """
SELECT oid::regclass::text FROM pg_class
WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND pg_relation_size(oid) > 0
    AND relname NOT IN ('auth_permission', 'django_content_type', 'django_migrations')"""


@pytest.fixture(scope="session")
def cluster():
    """One for each test process, so that a test may restart it."""
    with Cluster(fsync=False) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def django_db_modify_db_settings(cluster):
    os.environ["TEST_DATABASE_URL"] = cluster.url("test_postgres")
    settings.DATABASES["default"].update(environ.Env.db_url_config(cluster.url()))


@pytest.fixture(scope="session", autouse=True)
def _quick_flush():
    """Django's own truncates every table and makes all permissions anew, after each test."""

    def flush(test):
        with connection.cursor() as cursor:
            cursor.execute(WRITTEN_TABLES)
            if tables := [name for (name,) in cursor.fetchall()]:
                cursor.execute(f"TRUNCATE {', '.join(tables)} CASCADE")

    with patch.object(TransactionTestCase, "_fixture_teardown", flush):
        yield


@pytest.fixture
def workers(tmp_path, monkeypatch):
    """A fleet for a database that the test provides."""
    from tests.support.fleet import Fleet

    monkeypatch.setenv("JOURNAL", str(tmp_path))
    fleet = Fleet(tmp_path)
    yield fleet
    fleet.close()


@pytest.fixture
def fleet(transactional_db, workers):
    """A fleet for the test database."""
    return workers


@pytest.fixture(autouse=True)
def done():
    inline.done.clear()
    return inline.done


@pytest.fixture
def declare():
    """Declare a queue for this test only. The first is named "q"."""
    names = (f"q{number or ''}" for number in count())
    with temporary_declarations():
        yield lambda **limits: WorkflowQueue(next(names), **limits)
