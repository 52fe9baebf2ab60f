"""The settings of a project that has moved its tasks here."""

from tests.settings import *  # noqa: F403

TASKS = {
    "default": {
        "BACKEND": "django_durable_queues.backend.DurableBackend",
        "QUEUES": ["default", "emails", "serial"],
    },
    "immediate": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"},
}
