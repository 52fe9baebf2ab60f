"""Values as a terminal shows them, and as JSON."""

import math
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any
from unicodedata import east_asian_width

from django.utils import timezone

from ... import readable
from ...limits import Limits
from ...store.reports.counts import Count
from ...text import printable, shorten
from ...values import MAX_DECIMAL_BITS

MAX_CELL = 120


def cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case Count():
            return f"{'' if value.exact else '~'}{value.rounded:,}"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.{2 if 0 < value < 10 else 0}f}"
        case timedelta():
            return _duration(value)
        case list():
            value = ", ".join(value)
        case datetime():
            local = timezone.localtime(value) if timezone.is_aware(value) else value
            return f"{local:%Y-%m-%d %H:%M:%S}"
    return printable(shorten(str(value), MAX_CELL))


def _duration(length: timedelta) -> str:
    if (seconds := max(length.total_seconds(), 0)) < 60:
        return f"{round(seconds, 3):.3g}s"
    return "".join(f"{count}{unit}" for count, unit in readable.in_units(length))


def table(rows: Sequence[Mapping[str, object]]) -> list[str]:
    """Numbers stand to the right. A column that has no value is left out."""
    columns = []
    for title in rows[0] if rows else ():
        values = [row[title] for row in rows]
        if any(value is not None for value in values):
            texts = [title.upper(), *map(cell, values)]
            right = any(isinstance(value, int | float | Count | timedelta) for value in values)
            width = max(map(_width, texts))
            gaps = [(text, " " * (width - _width(text))) for text in texts]
            columns.append([gap + text if right else text + gap for text, gap in gaps])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def _width(text: str) -> int:
    return len(text) + sum(east_asian_width(character) in "WF" for character in text)


def section(title: str, lines: Iterable[str]) -> list[str]:
    """Indented, so that no user's text can pass for a heading."""
    indented = [f"  {line}" for line in lines]
    return ["", f"{title}:", *indented] if indented else []


def block(text: str) -> list[str]:
    return shorten(text, readable.MAX_SHOWN).rstrip("\n").expandtabs().split("\n")


def workflows(count: int) -> str:
    return f"{count:,} workflow{'s' * (count != 1)}"


def plain(value: Any) -> Any:
    """JSON data. Times are ISO 8601, durations are seconds, and the unsayable is text."""
    match value:
        case float() if not math.isfinite(value):
            return str(value)
        case int() if value.bit_length() > MAX_DECIMAL_BITS:
            return hex(value)
        case None | str() | int() | float():
            return value
        case Count():
            return value.value
        case Limits():
            return value.to_json()
        case dict():
            return {str(plain(key)): plain(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [plain(item) for item in value]
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return b64encode(value).decode()
    return str(value)
