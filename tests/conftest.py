import os

import environ
import pytest
from django.conf import settings
from hypothesis import settings as hypothesis

from tests.support.cluster import Cluster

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
def fleet(transactional_db, tmp_path, monkeypatch):
    from tests.support.fleet import Fleet

    monkeypatch.setenv("JOURNAL", str(tmp_path))
    fleet = Fleet(tmp_path)
    yield fleet
    fleet.close()
