from django.db import models
from django.utils import timezone


class Run(models.Model):
    """One execution of a body or step, as it saw it. One that was killed never gets an end."""

    workflow_id = models.TextField()
    queue = models.TextField()
    subject = models.TextField()
    pid = models.IntegerField()
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["started_at"]

    def __str__(self) -> str:
        return self.subject
