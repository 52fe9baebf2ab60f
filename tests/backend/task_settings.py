"""The settings of a project that has moved its tasks here."""

import os

from tests.settings import *  # noqa: F403

if "MAILS_ADMINS" in os.environ:
    from tests.support.mailing_settings import *  # noqa: F403

TASKS = {
    "default": {
        "BACKEND": "django_durable_queues.backend.DurableBackend",
        "QUEUES": ["default", "emails", "serial"],
        "OPTIONS": {"max_recoveries": 1},
    },
    "immediate": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"},
}
