"""An outage after which the server has not just started: a failover, or a pooler's restart."""

from django.db.models.functions import Now

from django_durable_queues.models import Worker
from tests.app.workflows.basic import work
from tests.deploy.conftest import sql
from tests.support import journal


def test_the_first_supervisor_to_come_back_reaps_no_other(cluster, fleet):
    for _ in range(2):
        fleet.start("--threads=1", lease=3)
    handles = work.enqueue_many([(label, 0, "end") for label in "ab"])
    journal.started(2)

    sql(cluster.url(), "ALTER DATABASE test_postgres ALLOW_CONNECTIONS false")
    try:
        ours = "pg_stat_activity WHERE application_name ^@ 'durable_queues'"
        sql(cluster.url(), f"SELECT pg_terminate_backend(pid) FROM {ours}")
        journal.until(lambda: Worker.objects.filter(lease_expires_at__lt=Now()).count() == 2)
    finally:
        sql(cluster.url(), "ALTER DATABASE test_postgres ALLOW_CONNECTIONS true")
    journal.until(lambda: Worker.objects.filter(lease_expires_at__gt=Now()).count() == 2)

    journal.open_gate("end")
    for handle in handles:
        handle.result(30)
    assert sorted(journal.labels("start")) == ["a", "b"]
