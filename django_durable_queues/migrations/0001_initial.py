import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.datetime
from django.db import migrations, models

import django_durable_queues.models.base


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Queue",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False, verbose_name="name")),
                ("declared", models.JSONField(default=dict, verbose_name="declared limits")),
                ("workers", models.PositiveIntegerField(default=0, verbose_name="workers")),
                ("version", models.BigIntegerField(default=1, editable=False)),
            ],
            options={
                "verbose_name": "queue",
                "verbose_name_plural": "queues",
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("host", models.TextField(verbose_name="host")),
                ("pid", models.IntegerField(verbose_name="process id")),
                ("threads", models.IntegerField(verbose_name="threads")),
                ("coroutines", models.IntegerField(verbose_name="coroutines")),
                ("queues", models.JSONField(verbose_name="queues")),
                ("workflows", models.JSONField(verbose_name="workflows")),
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
            },
        ),
        migrations.CreateModel(
            name="WorkflowStatus",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.TextField(db_collation="C", verbose_name="name")),
                ("queue", models.TextField(db_collation="C", verbose_name="queue")),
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
                ("arguments", models.TextField(verbose_name="arguments")),
                ("result", models.TextField(null=True, verbose_name="result")),
                (
                    "idempotency_key",
                    models.TextField(db_collation="C", null=True, verbose_name="idempotency key"),
                ),
                ("priority", models.SmallIntegerField(db_default=0, verbose_name="priority")),
                ("position", django_durable_queues.models.base.SequenceField(editable=False)),
                (
                    "rank",
                    models.GeneratedField(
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
                    "holds_turn",
                    models.BooleanField(db_default=False, verbose_name="holds the turn"),
                ),
                ("claim", models.IntegerField(db_default=0, editable=False)),
                ("cancelling", models.BooleanField(db_default=False, verbose_name="cancelling")),
                ("attempt", models.IntegerField(db_default=1, verbose_name="attempt")),
                ("retries_used", models.IntegerField(db_default=0, verbose_name="retries used")),
                ("crashes", models.IntegerField(db_default=0, verbose_name="crashes")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), verbose_name="created"
                    ),
                ),
                ("due_at", models.DateTimeField(null=True, verbose_name="due")),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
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
            ],
            options={
                "verbose_name": "workflow",
                "verbose_name_plural": "workflows",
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
                ("kind", models.TextField(choices=[("cancel", "Cancel")])),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="requests",
                        to="durable_queues.workflowstatus",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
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
                "default_permissions": (),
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
                condition=models.Q(("state", "running")), fields=["queue"], name="dq_running"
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
                condition=models.Q(("holds_turn", True)), fields=("queue",), name="dq_one_turn"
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
        # Every workflow leaves dead rows behind, and claims slow down until they are vacuumed.
        # Truncating would take a lock that stops enqueues.
        migrations.RunSQL(
            [
                f"ALTER TABLE durable_queues_{table} SET (autovacuum_vacuum_scale_factor = 0, "
                "autovacuum_vacuum_threshold = 20000, autovacuum_vacuum_cost_delay = 0, "
                "vacuum_index_cleanup = on, vacuum_truncate = false)"
                for table in ["workflowstatus", "request"]
            ],
            migrations.RunSQL.noop,
        ),
    ]
