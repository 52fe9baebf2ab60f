import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.datetime
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import django_durable_queues.models.base


def tune_storage(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Every workflow leaves dead rows behind, and claims slow down until they are vacuumed."""
    if schema_editor.connection.vendor == "postgresql":
        for table in ["workflowstatus", "request", "start", "ticket", "wait"]:
            # Truncating would take a lock that stops enqueues.
            schema_editor.execute(
                f"ALTER TABLE durable_queues_{table} SET (autovacuum_vacuum_scale_factor = 0, "
                "autovacuum_vacuum_threshold = 20000, autovacuum_vacuum_cost_delay = 0, "
                "vacuum_index_cleanup = on, vacuum_truncate = false)"
            )
        # Each row is updated twice. Without these, most updates first have to compact an index page.
        schema_editor.execute(
            "ALTER INDEX durable_queues_workflowstatus_pkey SET (fillfactor = 45)"
        )
        schema_editor.execute("ALTER INDEX dq_running SET (deduplicate_items = off)")


PAYLOADS = {
    "workflowstatus": ["arguments", "result"],
    "step": ["result"],
    "message": ["value"],
    "event": ["value"],
    "streamitem": ["value"],
}


def compress_quickly(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """The default method takes longer than all the rest of a large enqueue."""
    if schema_editor.connection.vendor == "postgresql":
        changes = "".join(
            f"ALTER TABLE durable_queues_{table} ALTER {column} SET COMPRESSION lz4;"
            for table, columns in PAYLOADS.items()
            for column in columns
        )
        # A server may have been built without it.
        schema_editor.execute(
            f"DO $$ BEGIN {changes} EXCEPTION WHEN feature_not_supported THEN NULL; END $$"
        )


# With no worker, nothing puts a workflow in line when its time or its message comes. The view counts
# those as due, so that an autoscaler starts one.
LOAD_VIEW = """
CREATE VIEW durable_queues_load AS
SELECT counts.*, coalesce(paused_until > statement_timestamp(), false) AS paused, concurrency,
    (SELECT count(*) FROM durable_queues_worker
     WHERE queues ? counts.queue AND NOT draining AND lease_expires_at > statement_timestamp()
    ) AS workers,
    CASE WHEN paused_until > statement_timestamp() THEN running
        ELSE greatest(running, least(running + enqueued + due, concurrency)) END AS demand
FROM (
    SELECT queue,
        count(*) FILTER (WHERE state = 'enqueued') AS enqueued,
        count(*) FILTER (WHERE state = 'running') AS running,
        count(*) FILTER (WHERE state = 'delayed') AS delayed,
        count(*) FILTER (WHERE state = 'waiting') AS waiting,
        count(*) FILTER (WHERE state IN ('delayed', 'waiting') AND since IS NOT NULL) AS due,
        coalesce(extract(epoch FROM statement_timestamp() - min(since))::float8, 0)
            AS oldest_wait_seconds
    FROM (
        SELECT name COLLATE "C" AS queue, NULL AS state, NULL::timestamptz AS since
        FROM durable_queues_queue
        UNION ALL
        SELECT queue, state, due_at FROM durable_queues_workflowstatus WHERE state = 'enqueued'
        UNION ALL
        SELECT queue, state, NULL FROM durable_queues_workflowstatus WHERE state = 'running'
        UNION ALL
        SELECT queue, state, CASE WHEN due_at <= statement_timestamp() THEN due_at WHEN id IN (
            SELECT wait.workflow_id FROM durable_queues_request request
            JOIN durable_queues_wait wait ON wait.target_id = request.workflow_id
        ) THEN statement_timestamp() END
        FROM durable_queues_workflowstatus WHERE state IN ('delayed', 'waiting')
    ) rows GROUP BY queue
) counts
LEFT JOIN durable_queues_queue ON name = counts.queue,
LATERAL (SELECT ((declared || CASE WHEN declared @> '{"ordered": true, "concurrency": 1}'
    AND NOT declared ? 'partitioned' THEN '{}' ELSE overrides END) ->> 'concurrency')::int
) limits(concurrency)
"""


def create_load_view(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute(LOAD_VIEW)


def drop_load_view(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("DROP VIEW IF EXISTS durable_queues_load")


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Queue",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False, verbose_name="name")),
                ("declared", models.JSONField(default=dict, verbose_name="declared limits")),
                ("overrides", models.JSONField(default=dict, verbose_name="overrides")),
                ("paused_until", models.DateTimeField(null=True, verbose_name="paused until")),
                ("workers", models.PositiveIntegerField(default=0, verbose_name="workers")),
                ("version", models.BigIntegerField(default=1, editable=False)),
            ],
            options={
                "verbose_name": "queue",
                "verbose_name_plural": "queues",
                "permissions": (
                    ("pause_queue", "Can pause and resume queue"),
                    ("override_queue", "Can override queue's limits"),
                ),
                "abstract": False,
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("host", models.TextField(verbose_name="host")),
                ("pid", models.IntegerField(verbose_name="process id")),
                ("version", models.TextField(db_default="", verbose_name="version")),
                ("memory", models.BigIntegerField(null=True, verbose_name="memory")),
                ("threads", models.IntegerField(verbose_name="threads")),
                ("coroutines", models.IntegerField(verbose_name="coroutines")),
                ("queues", models.JSONField(verbose_name="queues")),
                ("workflows", models.JSONField(verbose_name="workflows")),
                ("schedules", models.JSONField(default=dict)),
                ("draining", models.BooleanField(default=False, verbose_name="draining")),
                (
                    "started_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="started"
                    ),
                ),
                (
                    "heartbeat_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        verbose_name="last heartbeat",
                    ),
                ),
                ("lease_expires_at", models.DateTimeField(verbose_name="lease expires")),
            ],
            options={
                "verbose_name": "worker",
                "verbose_name_plural": "workers",
                "abstract": False,
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("queue", models.TextField(db_collation="C")),
                ("period", models.IntegerField()),
                ("at", models.DateTimeField()),
                ("seconds", models.FloatField()),
                ("until", models.DateTimeField()),
                ("backlog", models.BigIntegerField()),
                ("oldest_wait", models.FloatField()),
                ("succeeded", models.BigIntegerField()),
                ("failed", models.BigIntegerField()),
                ("waited", models.FloatField()),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
                "indexes": [models.Index(fields=["period", "at"], name="dq_samples")],
                "constraints": [
                    models.UniqueConstraint(fields=("period", "queue", "at"), name="dq_one_sample")
                ],
            },
        ),
        migrations.CreateModel(
            name="Start",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("queue", models.TextField(db_collation="C")),
                ("scope", models.TextField(db_collation="C")),
                ("at", models.DateTimeField()),
                ("total_before", models.BigIntegerField()),
                ("count", models.IntegerField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
                "indexes": [models.Index(fields=["queue", "scope", "at"], name="dq_starts")],
            },
        ),
        migrations.CreateModel(
            name="Ticket",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("queue", models.TextField(db_collation="C")),
                ("key", models.TextField(db_collation="C")),
                (
                    "due_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["queue", "due_at", "id"], name="dq_tickets"),
                    models.Index(fields=["key", "queue"], name="dq_key_tickets"),
                ],
            },
        ),
        migrations.CreateModel(
            name="WorkflowStatus",
            fields=[
                # PostgreSQL finds a column at once if all those before it have a fixed size.
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("position", django_durable_queues.models.base.SequenceField(editable=False)),
                (
                    "rank",
                    django_durable_queues.models.base.StoredField(
                        db_persist=True,
                        expression=django.db.models.expressions.CombinedExpression(
                            models.F("position"),
                            "-",
                            django.db.models.expressions.CombinedExpression(
                                models.F("priority"), "*", models.Value(36028797018963968)
                            ),
                        ),
                        output_field=models.BigIntegerField(),
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="created"
                    ),
                ),
                ("claim", models.IntegerField(db_default=0, editable=False)),
                ("attempt", models.IntegerField(db_default=1, verbose_name="attempt")),
                ("retries_used", models.IntegerField(db_default=0, verbose_name="retries used")),
                ("crashes", models.IntegerField(db_default=0, verbose_name="crashes")),
                ("priority", models.SmallIntegerField(db_default=0, verbose_name="priority")),
                (
                    "holds_turn",
                    models.BooleanField(db_default=False, verbose_name="holds the turn"),
                ),
                ("cancelling", models.BooleanField(db_default=False, verbose_name="cancelling")),
                ("due_at", models.DateTimeField(null=True, verbose_name="due")),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("enqueued", "enqueued"),
                            ("delayed", "delayed"),
                            ("running", "running"),
                            ("waiting", "waiting"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                        ],
                        verbose_name="state",
                    ),
                ),
                ("queue", models.TextField(db_collation="C", verbose_name="queue")),
                ("name", models.TextField(db_collation="C", verbose_name="name")),
                (
                    "idempotency_key",
                    models.TextField(db_collation="C", null=True, verbose_name="idempotency key"),
                ),
                (
                    "dedup_key",
                    models.TextField(db_collation="C", null=True, verbose_name="deduplication key"),
                ),
                (
                    "partition_key",
                    models.TextField(db_collation="C", null=True, verbose_name="partition key"),
                ),
                ("labels", models.JSONField(null=True, verbose_name="labels")),
                ("timeout", models.FloatField(null=True, verbose_name="timeout")),
                ("last_worker", models.UUIDField(null=True, verbose_name="last worker")),
                (
                    "relation",
                    models.TextField(
                        choices=[("child", "child"), ("fork", "fork"), ("hook", "hook")], null=True
                    ),
                ),
                ("watchers", django_durable_queues.models.base.IdsField(editable=False, null=True)),
                ("hooks", models.JSONField(editable=False, null=True)),
                ("expires_at", models.DateTimeField(null=True, verbose_name="expires")),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("first_started_at", models.DateTimeField(null=True, verbose_name="first started")),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
                (
                    "parent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="offspring",
                        to="durable_queues.workflowstatus",
                        verbose_name="parent",
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="running",
                        to="durable_queues.worker",
                        verbose_name="worker",
                    ),
                ),
                ("context", models.TextField(editable=False, null=True)),
                ("arguments", models.TextField(verbose_name="arguments")),
                ("result", models.TextField(null=True, verbose_name="result")),
            ],
            options={
                "verbose_name": "workflow",
                "verbose_name_plural": "workflows",
                "permissions": (
                    ("retry_workflowstatus", "Can retry workflow"),
                    ("cancel_workflowstatus", "Can cancel workflow"),
                    ("run_workflowstatus", "Can run workflow now"),
                    ("fork_workflowstatus", "Can fork workflow"),
                ),
                "abstract": False,
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Wait",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("group", models.IntegerField()),
                (
                    "kind",
                    models.TextField(
                        choices=[("end", "End"), ("message", "Message"), ("event", "Event")]
                    ),
                ),
                ("key", models.TextField()),
                (
                    "target",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="durable_queues.workflowstatus",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="waits",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="StreamItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("value", models.TextField()),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="stream_items",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("claim", models.IntegerField()),
                ("branch", models.TextField(db_collation="C")),
                ("name", models.TextField(db_collation="C", verbose_name="name")),
                ("call", models.TextField(db_collation="C")),
                ("part", models.IntegerField()),
                ("escaped", models.IntegerField(db_default=0)),
                ("fingerprint", models.TextField()),
                ("result", models.TextField(null=True, verbose_name="result")),
                ("error", models.TextField(null=True, verbose_name="error")),
                ("due_at", models.DateTimeField(null=True, verbose_name="due")),
                ("started_at", models.DateTimeField(verbose_name="started")),
                (
                    "finished_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        verbose_name="finished",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="steps",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "verbose_name": "step",
                "verbose_name_plural": "steps",
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False, verbose_name="name")),
                ("cron", models.TextField(verbose_name="cron")),
                ("timezone", models.TextField(verbose_name="time zone")),
                ("catch_up", models.TextField(verbose_name="catch up")),
                ("overlap", models.TextField(verbose_name="overlap")),
                ("options", models.JSONField()),
                ("arguments", models.TextField()),
                ("declared", models.BooleanField(verbose_name="declared in code")),
                ("next_at", models.DateTimeField(db_index=True, verbose_name="next run")),
                ("last_at", models.DateTimeField(null=True, verbose_name="last run")),
                (
                    "last_workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "verbose_name": "schedule",
                "verbose_name_plural": "schedules",
                "permissions": (("run_schedule", "Can run schedule now"),),
                "abstract": False,
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.TextField(choices=[("cancel", "Cancel"), ("changed", "Changed")])),
                ("children", models.BooleanField(db_default=False)),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="requests",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("value", models.TextField()),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("idempotency_key", models.TextField(null=True)),
                ("received", models.BooleanField(db_default=False)),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="messages",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Failure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("attempt", models.IntegerField(verbose_name="attempt")),
                ("error_type", models.TextField(verbose_name="error")),
                ("error_class", models.TextField(db_default="")),
                ("worker", models.UUIDField(null=True, verbose_name="worker")),
                ("message", models.TextField(verbose_name="message")),
                ("traceback", models.TextField(verbose_name="traceback")),
                (
                    "at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="time"
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="failures",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "verbose_name": "failure",
                "verbose_name_plural": "failures",
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("value", models.TextField()),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="events",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "required_db_vendor": "postgresql",
                "base_manager_name": "objects",
            },
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=models.Index(
                condition=models.Q(("state", "enqueued")),
                fields=["queue", "name", "rank"],
                name="dq_line",
            ),
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=models.Index(
                condition=models.Q(("parent__isnull", False)),
                fields=["parent"],
                name="dq_offspring",
            ),
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=models.Index(
                condition=models.Q(("partition_key__isnull", False), ("state", "enqueued")),
                fields=["queue", "partition_key", "rank"],
                name="dq_key_line",
            ),
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=models.Index(
                condition=models.Q(("state", "running")),
                fields=["queue", "partition_key"],
                name="dq_running",
            ),
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=models.Index(
                condition=models.Q(
                    ("expires_at__isnull", False),
                    ("claim", 0),
                    ("state__in", ["enqueued", "delayed"]),
                ),
                fields=["expires_at"],
                name="dq_expiring",
            ),
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=django_durable_queues.models.base.GinIndex(
                condition=models.Q(("labels__isnull", False)),
                fields=["labels"],
                name="dq_labels",
                opclasses=["jsonb_path_ops"],
            ),
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=models.Index(
                condition=models.Q(("state__in", ["delayed", "waiting"])),
                fields=["due_at", "position"],
                name="dq_due",
            ),
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=models.Index(
                condition=models.Q(("state", "failed")),
                fields=["queue", "finished_at"],
                name="dq_failed",
            ),
        ),
        migrations.AddIndex(
            model_name="workflowstatus",
            index=models.Index(
                condition=models.Q(("state__in", ["succeeded", "cancelled"])),
                fields=["finished_at"],
                name="dq_done",
            ),
        ),
        migrations.AddConstraint(
            model_name="workflowstatus",
            constraint=models.UniqueConstraint(
                condition=models.Q(("holds_turn", True)),
                fields=("queue", "partition_key"),
                name="dq_one_turn",
                nulls_distinct=False,
            ),
        ),
        migrations.AddConstraint(
            model_name="workflowstatus",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("dedup_key__isnull", False),
                    ("claim", 0),
                    ("state__in", ["enqueued", "delayed"]),
                ),
                fields=("name", "dedup_key"),
                name="dq_dedup",
            ),
        ),
        migrations.AddConstraint(
            model_name="workflowstatus",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("name", "idempotency_key"),
                name="dq_idempotency",
            ),
        ),
        migrations.AddConstraint(
            model_name="workflowstatus",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state", "running"), ("worker__isnull", False)),
                    models.Q(
                        models.Q(("state", "running"), _negated=True), ("worker__isnull", True)
                    ),
                    _connector="OR",
                ),
                name="dq_running_has_worker",
            ),
        ),
        migrations.AddIndex(
            model_name="wait",
            index=models.Index(fields=["workflow", "group"], name="dq_wait_group"),
        ),
        migrations.AddIndex(
            model_name="streamitem",
            index=models.Index(fields=["workflow", "key", "id"], name="dq_stream"),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(
                fields=("workflow", "branch", "name", "call", "part", "escaped"),
                name="dq_one_checkpoint",
            ),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["kind", "workflow"], name="dq_requests"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["workflow", "key", "received", "id"], name="dq_inbox"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("workflow", "idempotency_key"),
                name="dq_message_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("workflow", "key"), name="dq_one_event"),
        ),
        migrations.RunPython(tune_storage, migrations.RunPython.noop),
        migrations.RunPython(compress_quickly, migrations.RunPython.noop),
        migrations.RunPython(create_load_view, drop_load_view),
    ]
