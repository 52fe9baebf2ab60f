from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from ..limits import Limits
from .base import Table

# The end of a pause that only `resume` ends.
FOREVER = datetime(9000, 1, 1, tzinfo=UTC)


class Queue(Table):
    """A queue's limits, and the row that workers lock to take its shared slots."""

    name = models.TextField(_("name"), primary_key=True)
    # The strictest of what its live workers declare, or of what the last ones did.
    declared = models.JSONField(_("declared limits"), default=dict)
    # What an operator has put in place of declared limits. A deploy leaves it alone.
    overrides = models.JSONField(_("overrides"), default=dict)
    paused_until = models.DateTimeField(_("paused until"), null=True)
    workers = models.PositiveIntegerField(_("workers"), default=0)
    # Raised by every change, so that a claim planned under other limits takes nothing.
    version = models.BigIntegerField(default=1, editable=False)

    class Meta(Table.Meta):
        verbose_name = _("queue")
        verbose_name_plural = _("queues")
        permissions = (
            ("pause_queue", "Can pause and resume queue"),
            ("override_queue", "Can override queue's limits"),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def declared_limits(self) -> Limits:
        return Limits.from_json(self.declared)

    @property
    def limits(self) -> Limits:
        """The limits in force."""
        return self.declared_limits.overridden(self.overrides)

    @property
    def pause_ends_at(self) -> datetime | None:
        """None unless a pause ends by itself."""
        # By the year, since the stored time may be naive.
        until = self.paused_until
        return until if until and until.year < FOREVER.year - 1 else None

    def assuming(self, declared: Mapping[str, Limits]) -> Self:
        """With no worker, the row tells of the past, and the code of what the next one keeps."""
        if self.name in declared and not self.workers:
            self.declared = declared[self.name].to_json()
        return self
