"""What is sent to a workflow, and what it reports."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from .base import Table, reference


class Posted(Table):
    # A message's topic, or an event's or a stream's key.
    key = models.TextField()
    value = models.TextField()
    at = models.DateTimeField(db_default=Now())

    class Meta(Table.Meta):
        abstract = True
        default_permissions = ()

    def __str__(self) -> str:
        return self.key


class Message(Posted):
    workflow = reference("WorkflowStatus", related_name="messages")
    idempotency_key = models.TextField(null=True)
    received = models.BooleanField(db_default=False)

    class Meta(Posted.Meta):
        indexes = (models.Index(name="dq_inbox", fields=["workflow", "key", "received", "id"]),)
        constraints = (
            models.UniqueConstraint(
                name="dq_message_once",
                fields=["workflow", "idempotency_key"],
                condition=Q(idempotency_key__isnull=False),
            ),
        )


class Event(Posted):
    """The latest value under a key. The empty key holds the workflow's progress."""

    workflow = reference("WorkflowStatus", related_name="events")

    class Meta(Posted.Meta):
        constraints = (models.UniqueConstraint(name="dq_one_event", fields=["workflow", "key"]),)


class StreamItem(Posted):
    workflow = reference("WorkflowStatus", related_name="stream_items")

    class Meta(Posted.Meta):
        indexes = (models.Index(name="dq_stream", fields=["workflow", "key", "id"]),)
