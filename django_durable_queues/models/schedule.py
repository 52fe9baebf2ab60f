from django.db import models
from django.utils.translation import gettext_lazy as _

from .base import Table, reference


class Schedule(Table):
    name = models.TextField(_("name"), primary_key=True)
    cron = models.TextField(_("cron"))
    timezone = models.TextField(_("time zone"))
    catch_up = models.TextField(_("catch up"))
    overlap = models.TextField(_("overlap"))
    # What each tick enqueues: the workflow's name and options, and the arguments after the time.
    options = models.JSONField()
    arguments = models.TextField()
    # Whether `@schedule` declares it, and not `set_schedule`.
    declared = models.BooleanField(_("declared in code"))
    next_at = models.DateTimeField(_("next run"), db_index=True)
    last_at = models.DateTimeField(_("last run"), null=True)
    last_workflow = reference("WorkflowStatus", null=True, related_name="+")

    class Meta(Table.Meta):
        verbose_name = _("schedule")
        verbose_name_plural = _("schedules")
        permissions = (("run_schedule", "Can run schedule now"),)

    def __str__(self) -> str:
        return self.name
