"""The whole workload, on each kind of database set-up."""

import psycopg
import pytest

from tests.deploy.conftest import Project, database, sql
from tests.support.cluster import Cluster


def test_pgbouncer_in_transaction_mode(cluster, url, tmp_path):
    # Few server connections, taken in turn, so that no client keeps meeting the same one.
    with cluster.pgbouncer(default_pool_size=4, server_round_robin=1) as port:
        pooled = cluster.url("deploy", port=port)
        default = database(pooled, DISABLE_SERVER_SIDE_CURSORS=True)
        # Django sets the zone on the session, and the pooler must carry it to each transaction.
        zone = {"USE_TZ": False, "TIME_ZONE": "America/Lima"}
        Project(tmp_path, DATABASES={"default": default}, **zone).run_workload()
        leaks = """
            SELECT name FROM pg_settings WHERE source = 'session' AND name = ANY(
                '{enable_seqscan, jit, lock_timeout, idle_in_transaction_session_timeout}')
            UNION ALL SELECT pg_listening_channels()
            UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'"""
        assert [sql(pooled, leaks) for _ in range(4)] == [[]] * 4


def test_djangos_pool_with_server_side_binding_atomic_requests_and_naive_times(url, tmp_path):
    options = {"pool": {"min_size": 1, "max_size": 2}, "server_side_binding": True}
    default = database(url, OPTIONS=options, ATOMIC_REQUESTS=True)
    settings = {"DATABASES": {"default": default}, "USE_TZ": False, "TIME_ZONE": "Asia/Kolkata"}
    Project(tmp_path, **settings).run_workload()


@pytest.fixture
def modest_role(cluster):
    """A role that may do nothing but use its own schema."""
    url = cluster.create_database("modest")
    sql(url, f"CREATE ROLE modest LOGIN PASSWORD '{cluster.password}'")
    sql(url, 'CREATE SCHEMA "Work Queues" AUTHORIZATION modest; DROP SCHEMA public')
    sql(url, "REVOKE TEMPORARY ON DATABASE modest FROM PUBLIC")
    yield cluster.url("modest", user="modest")
    cluster.drop_database("modest")
    sql(cluster.url(), "DROP ROLE modest")


def test_a_separate_alias_with_its_own_schema_and_role_beside_sqlite(modest_role, tmp_path):
    databases = {
        "default": database(f"sqlite:///{tmp_path}/db.sqlite3"),
        "queues": database(modest_role, OPTIONS={"options": r'-c search_path="Work\ Queues"'}),
    }
    project = Project(tmp_path, DATABASES=databases, DURABLE_QUEUES={"DATABASE": "queues"})
    project.migrate("", "durable_queues --database queues", "project --database queues")
    project.run_workload()


def test_a_router_with_a_replica_that_lags_and_serializable_transactions(cluster, url, tmp_path):
    sql(url, "ALTER DATABASE deploy SET default_transaction_isolation = serializable")
    with Cluster(fsync=False, primary=cluster) as replica:
        sql(replica.url(), "SELECT pg_wal_replay_pause()")
        # A standby refuses SERIALIZABLE.
        standby = {"options": r"-c default_transaction_isolation=read\ committed"}
        databases = {
            "default": database(
                url, OPTIONS={"isolation_level": psycopg.IsolationLevel.SERIALIZABLE}
            ),
            "replica": database(replica.url("deploy"), OPTIONS=standby),
        }
        routers = ["tests.deploy.project.routers.ReadFromReplica"]
        Project(tmp_path, DATABASES=databases, DATABASE_ROUTERS=routers).run_workload()
        assert sql(replica.url(), "SELECT pg_is_wal_replay_paused()") == [(True,)]


def test_manual_transactions(url, tmp_path):
    # Django does not tell when a manual commit comes, so no worker is woken.
    Project(tmp_path, DATABASES={"default": database(url, AUTOCOMMIT=False)}).run_workload(
        poll=0.05
    )
