"""Reading counts, durations, sizes, times and rates as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from django.conf import settings
from django.utils import timezone

from .quantities import MAX_COUNT, to_seconds

SECONDS = {
    **dict.fromkeys(["ms", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
    **dict.fromkeys(["w", "week", "weeks"], 604800),
}
BYTES = {
    **dict.fromkeys(["", "b"], 1),
    **{f"{prefix}{b}": 1000**n for n, prefix in enumerate("kmgt", 1) for b in ("", "b")},
    **{f"{prefix}i{b}": 1024**n for n, prefix in enumerate("kmgt", 1) for b in ("", "b")},
}
AMOUNT = r"(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})\s*([a-z]*)"


def parse_count(text: str, minimum: int = 1) -> int:
    """Thousands may be grouped. A comma anywhere else may be a decimal one, and is refused."""
    if re.fullmatch(r"\d{1,10}|\d{1,3}([,_ ]\d{3}){1,3}", text.strip()):
        count = int(re.sub(r"\D", "", text))
        if minimum <= count <= MAX_COUNT:
            return count
    raise ValueError(f"{text!r:.80} is not a whole number from {minimum} to {MAX_COUNT:,}.")


def parse_seconds(text: str) -> float:
    """Parts add up, as in `1h 30m`. Then each needs its unit."""
    parts = re.findall(AMOUNT, text.lower())
    if (
        not parts
        or re.sub(AMOUNT, "", text.lower()).strip()
        or not all(unit in SECONDS and (unit or len(parts) == 1) for _, unit in parts)
    ):
        raise ValueError(f"{text!r:.80} is not a duration, such as 30, 30s, 5m, 2h or 7d.")
    return to_seconds(sum(float(number) * SECONDS[unit] for number, unit in parts), "A duration")


def parse_bytes(text: str) -> int:
    match = re.fullmatch(AMOUNT, text.strip().lower())
    if not match or match[2] not in BYTES:
        raise ValueError(f"{text!r:.80} is not a size, such as 65536, 500KB or 16MiB.")
    return int(Decimal(match[1]) * BYTES[match[2]])


def parse_time(text: str, ahead: bool = False) -> datetime:
    """A time as the ORM takes it. A duration counts back from now, or forward if `ahead`.

    An ISO date or time without an offset is in the current time zone.
    """
    words = text.strip().lower()
    with suppress(ValueError, OverflowError):
        return _for_orm(datetime.fromisoformat(words.upper()))
    if words.startswith(("in ", "+")) or words.endswith(" ago"):
        ahead = not words.endswith(" ago")
        words = words.removeprefix("in ").removeprefix("+") if ahead else words.removesuffix(" ago")
    # A bare number could as well be a year or an hour.
    if not words.isdecimal():
        with suppress(ValueError):
            length = timedelta(seconds=0 if words == "now" else parse_seconds(words))
            return timezone.now() + (length if ahead else -length)
    raise ValueError(
        f"{text!r:.80} is not a time, such as 30m, 2h, 7d, 2030-01-31 or 2030-01-31T09:00."
    )


def _for_orm(moment: datetime) -> datetime:
    aware = moment if timezone.is_aware(moment) else timezone.make_aware(moment)
    utc = aware.astimezone(UTC)
    return utc if settings.USE_TZ else timezone.make_naive(utc, timezone.get_default_timezone())


def parse_rates(text: str) -> list[tuple[int, float]]:
    """The limit and the seconds of each window in `10/s`, `5 per 2 min` or `10/s + 1000/h`."""
    rates = []
    for part in re.split(r"\+|;|\band\b|(?<=[a-z])\s*,", text.lower()):
        try:
            limit, per = map(str.strip, re.split(r"/|\bper\b", part))
            seconds = parse_seconds(f"1{per}" if per.isalpha() else per)
            rates.append((parse_count(limit), to_seconds(seconds, "A window", 0.001)))
        except ValueError:
            raise ValueError(
                f"{text!r:.80} is not a rate, such as 10/s, 100/5m or 10/s + 1000/h."
            ) from None
    return rates
