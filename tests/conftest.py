import os
from itertools import count

import environ
import pytest
from django.conf import settings
from hypothesis import settings as hypothesis

from django_durable_queues import WorkflowQueue
from tests.app.workflows import inline
from tests.support.cluster import Cluster
from tests.support.declarations import temporary_declarations

# Container images often set this, and then each process that a test starts compiles all it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

hypothesis.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster():
    """One for each test process, so that a test may restart it."""
    with Cluster(fsync=False) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def django_db_modify_db_settings(cluster):
    os.environ["TEST_DATABASE_URL"] = cluster.url("test_postgres")
    settings.DATABASES["default"].update(environ.Env.db_url_config(cluster.url()))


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
