from django.apps import AppConfig
from django.core import checks
from django.utils.translation import gettext_lazy as _


class DurableQueuesConfig(AppConfig):
    name = "django_durable_queues"
    label = "durable_queues"
    verbose_name = _("Durable queues")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from .checks import check_queues, check_settings, check_task_backends

        for check in (check_settings, check_task_backends, check_queues):
            checks.register(check, self.label)
