"""Counts, durations, moments and sizes, from code and as people type them."""

import re
from datetime import datetime, timedelta
from typing import TypeAlias

from django.conf import settings
from django.utils import timezone

Duration: TypeAlias = float | timedelta

MAX_COUNT = 2**31 - 1
MAX_SECONDS = timedelta(days=365_000).total_seconds()

SECONDS = {
    **dict.fromkeys(["ms", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
    **dict.fromkeys(["w", "week", "weeks"], 604800),
}
BYTES = {"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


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


def to_timeout(value: object) -> float | None:
    """A caller may work out a timeout that has already passed."""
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


def parse_seconds(text: str) -> float:
    return _parse(text, SECONDS, "a duration, such as 30, 30s, 5m, 2h or 7d")


def parse_bytes(text: str) -> int:
    return int(_parse(text, BYTES, "a size, such as 65536, 500KB or 16MiB"))


def _parse(text: str, units: dict[str, float], expected: str) -> float:
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", text.lower())
    if not match or match[2] not in units:
        raise ValueError(f"{text!r} is not {expected}.")
    return float(match[1]) * units[match[2]]
