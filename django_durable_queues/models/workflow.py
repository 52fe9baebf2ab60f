from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from .base import GinIndex, IdsField, SequenceField, StoredField, Table, reference


class State(models.TextChoices):
    ENQUEUED = "enqueued", _("enqueued")
    DELAYED = "delayed", _("delayed")
    RUNNING = "running", _("running")
    WAITING = "waiting", _("waiting")
    SUCCEEDED = "succeeded", _("succeeded")
    FAILED = "failed", _("failed")
    CANCELLED = "cancelled", _("cancelled")


class Relation(models.TextChoices):
    CHILD = "child", _("child")
    FORK = "fork", _("fork")
    HOOK = "hook", _("hook")


ENDED = ("succeeded", "failed", "cancelled")
UNSTARTED = Q(claim=0, state__in=["enqueued", "delayed"])


class WorkflowStatus(Table):
    """One enqueued call of a workflow."""

    id = models.UUIDField(primary_key=True)
    name = models.TextField(_("name"), db_collation="C")
    queue = models.TextField(_("queue"), db_collation="C")
    state = models.TextField(_("state"), choices=State)
    arguments = models.TextField(_("arguments"))
    result = models.TextField(_("result"), null=True)
    idempotency_key = models.TextField(_("idempotency key"), null=True, db_collation="C")
    dedup_key = models.TextField(_("deduplication key"), null=True, db_collation="C")
    partition_key = models.TextField(_("partition key"), null=True, db_collation="C")
    labels = models.JSONField(_("labels"), null=True)
    # Seconds, in place of the timeout that the code declares.
    timeout = models.FloatField(_("timeout"), null=True)
    # What the CONTEXT setting's carriers took from the caller.
    context = models.TextField(null=True, editable=False)

    priority = models.SmallIntegerField(_("priority"), db_default=0)
    position = SequenceField(editable=False)
    # The line's order as one number: by priority, then by position.
    rank = StoredField(
        expression=F("position") - F("priority") * 2**55,
        output_field=models.BigIntegerField(),
        db_persist=True,
    )
    holds_turn = models.BooleanField(_("holds the turn"), db_default=False)

    worker = reference("Worker", null=True, related_name="running", verbose_name=_("worker"))
    last_worker = models.UUIDField(_("last worker"), null=True)
    # Raised by each claim. A write must name the current one.
    claim = models.IntegerField(db_default=0, editable=False)
    cancelling = models.BooleanField(_("cancelling"), db_default=False)
    # The attempt that is running, ran last or runs next.
    attempt = models.IntegerField(_("attempt"), db_default=1)
    retries_used = models.IntegerField(_("retries used"), db_default=0)
    crashes = models.IntegerField(_("crashes"), db_default=0)

    # The workflow that this one is a child or a fork of, or whose end it is the hook for.
    parent = reference("self", null=True, related_name="offspring", verbose_name=_("parent"))
    relation = models.TextField(choices=Relation, null=True)
    # The workflows besides its parent that wait for it or read its result.
    watchers = IdsField(null=True, editable=False)
    # What to enqueue when it ends: "failed" or "cancelled" to the new workflow's columns.
    hooks = models.JSONField(null=True, editable=False)

    created_at = models.DateTimeField(_("created"), db_default=Now())
    # When it joined the line, or will join it.
    due_at = models.DateTimeField(_("due"), null=True)
    expires_at = models.DateTimeField(_("expires"), null=True)
    started_at = models.DateTimeField(_("started"), null=True)
    # Set only once it has started again.
    first_started_at = models.DateTimeField(_("first started"), null=True)
    finished_at = models.DateTimeField(_("finished"), null=True)

    class Meta(Table.Meta):
        verbose_name = _("workflow")
        verbose_name_plural = _("workflows")
        permissions = (
            ("retry_workflowstatus", "Can retry workflow"),
            ("cancel_workflowstatus", "Can cancel workflow"),
            ("run_workflowstatus", "Can run workflow now"),
            ("fork_workflowstatus", "Can fork workflow"),
        )
        # Every index is partial, so a row is in the primary key and one or two others.
        indexes = (
            # By name too, so that a claim never walks past rows that its worker cannot run.
            models.Index(
                name="dq_line", fields=["queue", "name", "rank"], condition=Q(state="enqueued")
            ),
            models.Index(name="dq_offspring", fields=["parent"], condition=Q(parent__isnull=False)),
            models.Index(
                name="dq_key_line",
                fields=["queue", "partition_key", "rank"],
                condition=Q(state="enqueued", partition_key__isnull=False),
            ),
            models.Index(
                name="dq_running", fields=["queue", "partition_key"], condition=Q(state="running")
            ),
            models.Index(
                name="dq_expiring",
                fields=["expires_at"],
                condition=Q(expires_at__isnull=False) & UNSTARTED,
            ),
            GinIndex(
                name="dq_labels",
                fields=["labels"],
                opclasses=["jsonb_path_ops"],
                condition=Q(labels__isnull=False),
            ),
            models.Index(
                name="dq_due",
                fields=["due_at", "position"],
                condition=Q(state__in=["delayed", "waiting"]),
            ),
            models.Index(
                name="dq_failed", fields=["queue", "finished_at"], condition=Q(state="failed")
            ),
            models.Index(
                name="dq_done",
                fields=["finished_at"],
                condition=Q(state__in=["succeeded", "cancelled"]),
            ),
        )
        constraints = (
            models.UniqueConstraint(
                name="dq_one_turn",
                fields=["queue", "partition_key"],
                condition=Q(holds_turn=True),
                nulls_distinct=False,
            ),
            models.UniqueConstraint(
                name="dq_dedup",
                fields=["name", "dedup_key"],
                condition=Q(dedup_key__isnull=False) & UNSTARTED,
            ),
            models.UniqueConstraint(
                name="dq_idempotency",
                fields=["name", "idempotency_key"],
                condition=Q(idempotency_key__isnull=False),
            ),
            models.CheckConstraint(
                name="dq_running_has_worker",
                condition=Q(state="running", worker__isnull=False)
                | (~Q(state="running") & Q(worker__isnull=True)),
            ),
        )

    def __str__(self) -> str:
        return f"{self.name} {self.id}"
