from django.db import models

from .base import Table, reference


class Wait(Table):
    """Something that has yet to happen for a waiting workflow. It wakes when a group is empty."""

    class Kind(models.TextChoices):
        END = "end"
        MESSAGE = "message"
        EVENT = "event"

    workflow = reference("WorkflowStatus", related_name="waits")
    group = models.IntegerField()
    kind = models.TextField(choices=Kind)
    # The workflow that it must happen to, and the message's topic or the event's key.
    target = reference("WorkflowStatus", related_name="+", db_index=True)
    key = models.TextField()

    class Meta(Table.Meta):
        default_permissions = ()
        indexes = (models.Index(name="dq_wait_group", fields=["workflow", "group"]),)

    def __str__(self) -> str:
        return f"{self.kind} {self.key} {self.target_id}"
