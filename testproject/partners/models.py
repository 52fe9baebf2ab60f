from django.db import models
from django.utils import timezone


class Call(models.Model):
    """A request as one of the stand-ins for other people's servers saw it."""

    # Empty for the price service.
    customer = models.TextField(blank=True)
    number = models.IntegerField()
    status = models.IntegerField()
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        ordering = ["at"]

    def __str__(self) -> str:
        return f"{self.customer or 'price'} {self.number}: {self.status}"
