from datetime import datetime

from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from .base import Table


class Worker(Table):
    """A worker process, from its start until its workflows are recovered."""

    id = models.UUIDField(primary_key=True)
    host = models.TextField(_("host"))
    pid = models.IntegerField(_("process id"))
    # A digest of its code. No claim depends on it.
    version = models.TextField(_("version"), db_default="")
    # Resident bytes at the last heartbeat.
    memory = models.BigIntegerField(_("memory"), null=True)
    threads = models.IntegerField(_("threads"))
    coroutines = models.IntegerField(_("coroutines"))
    # The queues that it serves: name to declared limits.
    queues = models.JSONField(_("queues"))
    # The names that it can run: name to {"pool": "threads" or "coroutines", "max_recoveries": n}.
    workflows = models.JSONField(_("workflows"))
    # The schedules that its code declares: name to definition.
    schedules = models.JSONField(default=dict)
    draining = models.BooleanField(_("draining"), default=False)
    started_at = models.DateTimeField(_("started"), db_default=Now())
    heartbeat_at = models.DateTimeField(_("last heartbeat"), db_default=Now())
    lease_expires_at = models.DateTimeField(_("lease expires"))

    class Meta(Table.Meta):
        verbose_name = _("worker")
        verbose_name_plural = _("workers")

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"

    def state(self, now: datetime) -> str:
        """Only a `live` one takes work."""
        return (
            "expired" if self.lease_expires_at <= now else "draining" if self.draining else "live"
        )

    def pool(self, name: str) -> str | None:
        """Where it runs the workflow of this name, if it knows it."""
        pool: str | None = self.workflows.get(name, {}).get("pool")
        return pool
