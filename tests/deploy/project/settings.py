"""The tests' settings, overlaid with the JSON in `SETUP`."""

import json
import os

from tests.settings import *  # noqa: F403
from tests.settings import INSTALLED_APPS

INSTALLED_APPS = [app for app in INSTALLED_APPS if app != "tests.app"] + ["tests.deploy.project"]
ROOT_URLCONF = "tests.deploy.project.urls"
ALLOWED_HOSTS = ["testserver", "127.0.0.1"]
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"

globals().update(json.loads(os.environ["SETUP"]))
