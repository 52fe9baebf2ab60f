from django.db import models

from .base import Table


class Sample(Table):
    """One queue's load during one period. An idle queue has no row."""

    # Empty for all queues together, whose row also shows that the period was watched.
    queue = models.TextField(db_collation="C")
    # The period's length in seconds, and its start.
    period = models.IntegerField()
    at = models.DateTimeField()
    # How many seconds were counted, and up to when.
    seconds = models.FloatField()
    until = models.DateTimeField()
    # The highest that were seen.
    backlog = models.BigIntegerField()
    oldest_wait = models.FloatField()
    # Those that ended, and the seconds that they had spent in the line in all.
    succeeded = models.BigIntegerField()
    failed = models.BigIntegerField()
    waited = models.FloatField()

    class Meta(Table.Meta):
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(name="dq_one_sample", fields=["period", "queue", "at"]),
        )
        indexes = (models.Index(name="dq_samples", fields=["period", "at"]),)

    def __str__(self) -> str:
        return f"{self.queue} at {self.at}"
