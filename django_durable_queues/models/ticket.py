from django.db import models
from django.db.models.functions import Now

from .base import Table


class Ticket(Table):
    """A reason to look at one key of a partitioned queue. A key may have many."""

    queue = models.TextField(db_collation="C")
    key = models.TextField(db_collation="C")
    due_at = models.DateTimeField(db_default=Now())

    class Meta(Table.Meta):
        default_permissions = ()
        indexes = (
            models.Index(name="dq_tickets", fields=["queue", "due_at", "id"]),
            models.Index(name="dq_key_tickets", fields=["key", "queue"]),
        )

    def __str__(self) -> str:
        return f"{self.queue} {self.key}"
