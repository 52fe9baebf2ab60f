"""Checking the counts, durations and moments that code passes."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

type Duration = float | timedelta

MAX_COUNT = 2**31 - 1
MAX_SECONDS = timedelta(days=365_000).total_seconds()


def to_count(value: object, what: str, minimum: int = 1, maximum: int = MAX_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{what} must be a whole number, not {value!r:.80}.")
    if not minimum <= value <= maximum:
        bound = f"at least {minimum}" if value < minimum else f"at most {maximum}"
        raise ValueError(f"{what} must be {bound}, not {value}.")
    return int(value)


def to_seconds(value: object, what: str, minimum: float = 0) -> float:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise TypeError(f"{what} must be seconds or a timedelta, not {value!r:.80}.")
    if seconds < minimum:
        raise ValueError(f"{what} must be at least {minimum:g} seconds, not {seconds}.")
    if not seconds <= MAX_SECONDS:
        raise ValueError(f"{what} must be at most 1,000 years, not {seconds} seconds.")
    return float(seconds)


def to_time_limit(value: object) -> float | None:
    """How long a body or a step may run."""
    return None if value is None else to_seconds(value, "timeout", 0.001)


def to_timeout(value: object) -> float | None:
    """How long to wait. A caller may work out a timeout that has already passed."""
    return None if value is None else max(0.0, to_seconds(value, "timeout", -MAX_SECONDS))


def to_moment(value: object, what: str) -> float | datetime:
    """Seconds from now, which the database's clock will count, or an aware datetime."""
    if not isinstance(value, datetime | timedelta | int | float):
        raise TypeError(f"{what} must be seconds, a timedelta or a datetime, not {value!r:.80}.")
    if not isinstance(value, datetime):
        return to_seconds(value, what, minimum=-MAX_SECONDS)
    if timezone.is_aware(value):
        return value
    if settings.USE_TZ:
        raise ValueError(
            f"{what} is the naive datetime {value}, but USE_TZ is on. "
            "Pass an aware one, such as django.utils.timezone.now() gives."
        )
    return timezone.make_aware(value, timezone.get_default_timezone())
