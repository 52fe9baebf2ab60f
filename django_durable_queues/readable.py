"""Durations and stored values as text, which the admin and the command show alike."""

from collections.abc import Callable
from datetime import timedelta
from pprint import pformat

from django.utils.translation import gettext_lazy as _

from . import arguments, values
from .text import printable

MAX_SHOWN = 10_000
# Laying out a longer value would take seconds, only for most of it to be cut.
MAX_DECODED = 10 * MAX_SHOWN

UNITS = {"d": _("%d d"), "h": _("%d h"), "m": _("%d min"), "s": _("%d s")}


def in_units(length: timedelta) -> list[tuple[int, str]]:
    """How many it has of its largest unit and, if any, of the next."""
    minutes, seconds = divmod(max(int(length.total_seconds()), 0), 60)
    hours, minutes = divmod(minutes, 60)
    parts = list(zip([*divmod(hours, 24), minutes, seconds], UNITS, strict=True))
    while parts and not parts[0][0]:
        del parts[0]
    return [part for part in parts[:2] if part[0]] or [(0, "s")]


def duration(length: timedelta) -> str:
    return " ".join(UNITS[unit] % count for count, unit in in_units(length))


def value(stored: str) -> str | None:
    """As Python. None if it is too large, or if this code cannot decode it."""
    return _decoded(stored, lambda: _python(values.decode(stored)))


def call(stored: str) -> str | None:
    """As `value`, for arguments, each on its own line."""

    def lines() -> str:
        args, kwargs = arguments.decode(stored)
        named = (f"{printable(name)}={_python(each)}" for name, each in kwargs.items())
        return ",\n".join([*map(_python, args), *named]) or "()"

    return _decoded(stored, lines)


def _python(value: object) -> str:
    return pformat(value, sort_dicts=False)


def _decoded(stored: str, show: Callable[[], str]) -> str | None:
    try:
        return show() if len(stored) <= MAX_DECODED else None
    except ValueError, LookupError:
        return None
