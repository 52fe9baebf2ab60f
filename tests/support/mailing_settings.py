"""Settings of a project that mails its admins, into the journal's directory."""

import os
import sys
from pathlib import Path

from tests.settings import *  # noqa: F403
from tests.settings import INSTALLED_APPS

DIRECTORY = Path(os.environ["JOURNAL"])
ADMINS = ["ops@example.com"]
EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
EMAIL_FILE_PATH = DIRECTORY / "mail"

if (DIRECTORY / "edited").exists():
    sys.path.append(str(DIRECTORY))
    INSTALLED_APPS = [*INSTALLED_APPS, "edited"]
