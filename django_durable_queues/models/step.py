from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from .base import Table, reference


class Step(Table):
    """A checkpoint: what came of one call in a workflow's body."""

    workflow = reference("WorkflowStatus", related_name="steps")
    # The claim that wrote it.
    claim = models.IntegerField()
    # Which call it is: in which asyncio task, of what, and the how-manieth.
    branch = models.TextField(db_collation="C")
    name = models.TextField(_("name"), db_collation="C")
    call = models.TextField(db_collation="C")
    # 0 for the call's outcome. From 1, the pauses before it: failed tries, or the start of a wait.
    part = models.IntegerField()
    # 0 while it is replayed. Once its failure has ended an attempt, the claim of that attempt.
    escaped = models.IntegerField(db_default=0)
    fingerprint = models.TextField()
    result = models.TextField(_("result"), null=True)
    error = models.TextField(_("error"), null=True)
    # When the pause ends.
    due_at = models.DateTimeField(_("due"), null=True)
    started_at = models.DateTimeField(_("started"))
    finished_at = models.DateTimeField(_("finished"), db_default=Now())

    class Meta(Table.Meta):
        verbose_name = _("step")
        verbose_name_plural = _("steps")
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(
                name="dq_one_checkpoint",
                fields=["workflow", "branch", "name", "call", "part", "escaped"],
            ),
        )

    def __str__(self) -> str:
        return self.name
