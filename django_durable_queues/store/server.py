"""What `runworkers` asks of the database before it starts any worker."""

from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.migrations.executor import MigrationExecutor

from . import db
from .connections import sessions


def check() -> int:
    """Refuse a database that lacks our migrations, and return its `max_connections`."""
    usual = db.connection()
    connections[usual.alias] = sessions.separate("supervisor")
    try:
        migrations = MigrationExecutor(db.connection())
        if migrations.migration_plan(migrations.loader.graph.leaf_nodes("durable_queues")):
            raise ImproperlyConfigured(db.missing_migrations())
        return int(db.execute("SHOW max_connections")[0][0])
    finally:
        connections.close_all()
        usual.close()
        connections[usual.alias] = usual
