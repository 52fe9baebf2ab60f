"""Settings of the workers that tests start. Without the admin they load in two thirds the time."""

from tests.settings import *  # noqa: F403

INSTALLED_APPS = ["django_durable_queues", "tests.app"]
MIDDLEWARE = []
ROOT_URLCONF = None
