from django.db import models

from .base import Table


class Start(Table):
    """One claim's starts under a rate limit. Running totals answer any window with one probe."""

    queue = models.TextField(db_collation="C")
    # Empty for the queue's own limit, and otherwise "=" and a partition key.
    scope = models.TextField(db_collation="C")
    at = models.DateTimeField()
    total_before = models.BigIntegerField()
    count = models.IntegerField()
    # When it has left the longest window.
    expires_at = models.DateTimeField(db_index=True)

    class Meta(Table.Meta):
        default_permissions = ()
        indexes = (models.Index(name="dq_starts", fields=["queue", "scope", "at"]),)

    def __str__(self) -> str:
        return f"{self.count} on {self.queue} at {self.at}"
