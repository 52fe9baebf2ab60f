from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class DurableQueuesConfig(AppConfig):
    name = "django_durable_queues"
    label = "durable_queues"
    verbose_name = _("Durable queues")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from . import checks

        checks.register()
