from django.db import models
from django.utils.translation import gettext_lazy as _

from ..limits import Limits
from .base import Table


class Queue(Table):
    """A queue's limits, and the row that workers lock to take its shared slots."""

    name = models.TextField(_("name"), primary_key=True)
    # The strictest of what its live workers declare, or of what the last ones did.
    declared = models.JSONField(_("declared limits"), default=dict)
    workers = models.PositiveIntegerField(_("workers"), default=0)
    # Raised by every change, so that a claim planned under other limits takes nothing.
    version = models.BigIntegerField(default=1, editable=False)

    class Meta(Table.Meta):
        verbose_name = _("queue")
        verbose_name_plural = _("queues")

    def __str__(self) -> str:
        return self.name

    @property
    def limits(self) -> Limits:
        return Limits(**self.declared)
