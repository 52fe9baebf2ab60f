from typing import ClassVar, Self

from django.db import models

from .base import Manager, reference


class Request(models.Model):
    """A change to a workflow that is yet to be applied.

    A caller's transaction may stay open for minutes, so it inserts one of these and locks no
    row that a worker needs.
    """

    class Kind(models.TextChoices):
        CANCEL = "cancel"

    workflow = reference("WorkflowStatus", related_name="requests", db_index=True)
    kind = models.TextField(choices=Kind)

    objects: ClassVar[Manager[Self]] = Manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.kind} {self.workflow_id}"
