from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from .base import Table, reference


class Failure(Table):
    """The error that ended one attempt."""

    workflow = reference("WorkflowStatus", related_name="failures", db_index=True)
    attempt = models.IntegerField(_("attempt"))
    error_type = models.TextField(_("error"))
    # The dotted path of the exception's class. Empty for a crash.
    error_class = models.TextField(db_default="")
    worker = models.UUIDField(_("worker"), null=True)
    message = models.TextField(_("message"))
    traceback = models.TextField(_("traceback"))
    at = models.DateTimeField(_("time"), db_default=Now())

    class Meta(Table.Meta):
        verbose_name = _("failure")
        verbose_name_plural = _("failures")
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.error_type}: {self.message}"
