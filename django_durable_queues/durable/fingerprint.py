"""A digest of a call's arguments, which is the same in every process."""

import dataclasses
from collections import deque
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from hashlib import blake2b
from pathlib import PurePath
from types import SimpleNamespace
from uuid import UUID

from django.db.models import Choices, Model

from ..values import CODECS

NUMBERS = (float, complex, Decimal, Fraction, range)
BY_TEXT = (str, bytes, bytearray, *NUMBERS, UUID, date, time, timedelta, PurePath, Enum, type(None))
MAX_DEPTH = 100


def fingerprint(*values: object) -> str:
    seen: dict[int, tuple[str, object]] = {}
    return _hash([hex(each) if type(each) is int else _digest(each, seen, 1) for each in values])


def _hash(parts: list[str]) -> str:
    return blake2b(",".join(parts).encode(), digest_size=8).hexdigest()


def _fields(value: object) -> list[object] | None:
    """The content of an object whose class says that it is only data."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif attrs := getattr(kind, "__attrs_attrs__", None):
        names = [field.name for field in attrs]
    elif kind is SimpleNamespace or hasattr(kind, "__pydantic_fields_set__"):
        return [vars(value)]
    else:
        return [CODECS[kind].dump(value)] if kind in CODECS else None
    return [getattr(value, name, None) for name in names]


def _digest(value: object, seen: dict[int, tuple[str, object]], depth: int) -> str:
    if type(value) is str:
        return f"{value!r}s"
    if isinstance(value, Choices):
        value = value.value
    if isinstance(value, int):
        return hex(value)
    if isinstance(value, BY_TEXT):
        return repr(value if isinstance(value, bytes) else str(value)) + "s" * isinstance(
            value, str
        )
    if isinstance(value, Model):
        return f"{value._meta.label}({value.pk!s})"
    if id(value) in seen:
        return seen[id(value)][0]
    # The value is kept too, so that its id is not used again.
    seen[id(value)] = "...", value
    if depth > MAX_DEPTH:
        return "..."
    if isinstance(value, list | tuple | deque):
        parts = [_digest(item, seen, depth + 1) for item in value]
    elif isinstance(value, Mapping | set | frozenset):
        items = value.items() if isinstance(value, Mapping) else value
        parts = sorted(_digest(item, seen, depth + 1) for item in items)
    elif (fields := _fields(value)) is not None:
        parts = [_digest(field, seen, depth + 1) for field in fields]
    else:
        # Such as a client or a file, whose state says nothing about which call this is.
        parts = [type(value).__name__]
    digest = _hash(parts)
    seen[id(value)] = digest, value
    return digest
