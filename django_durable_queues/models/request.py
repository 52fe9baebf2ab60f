from django.db import models

from .base import Table, reference


class Request(Table):
    """A change to a workflow that is yet to be applied.

    A caller's transaction may stay open for minutes, so it inserts one of these and locks no
    row that a worker needs.
    """

    class Kind(models.TextChoices):
        CANCEL = "cancel"
        # Something happened to the workflow that may end a wait.
        CHANGED = "changed"

    workflow = reference("WorkflowStatus", related_name="requests")
    kind = models.TextField(choices=Kind)
    # Whether a cancel reaches the workflow's descendants.
    children = models.BooleanField(db_default=False)

    class Meta(Table.Meta):
        default_permissions = ()
        indexes = (models.Index(name="dq_requests", fields=["kind", "workflow"]),)

    def __str__(self) -> str:
        return f"{self.kind} {self.workflow_id}"
