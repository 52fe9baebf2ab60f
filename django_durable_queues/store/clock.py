"""The database's clock, which writes every time that is stored."""

from datetime import UTC, datetime

from django.conf import settings

from . import db
from .sql import NOW


def now() -> datetime:
    """As the ORM gives times: without USE_TZ it is naive, in the default time zone."""
    moment: datetime = db.execute(f"SELECT {NOW}")[0][0]
    return moment


def aware(moment: datetime) -> datetime:
    return moment if settings.USE_TZ else moment.astimezone(UTC)
