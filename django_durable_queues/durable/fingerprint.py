"""A digest of a call's arguments, which is the same in every process."""

import dataclasses
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from hashlib import blake2b
from pathlib import PurePath
from uuid import UUID

from django.db.models import Choices, Model

BY_TEXT = (str, float, bytes, Decimal, UUID, date, time, timedelta, PurePath, Enum, type(None))
MAX_DEPTH = 100


def fingerprint(*values: object) -> str:
    return _digest(values, {}, 0)


def _digest(value: object, seen: dict[int, tuple[str, object]], depth: int) -> str:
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
    if dataclasses.is_dataclass(value):
        parts = [
            _digest(getattr(value, f.name, None), seen, depth + 1)
            for f in dataclasses.fields(value)
        ]
    elif isinstance(value, list | tuple):
        parts = [_digest(item, seen, depth + 1) for item in value]
    elif isinstance(value, Mapping | set | frozenset):
        items = value.items() if isinstance(value, Mapping) else value
        parts = sorted(_digest(item, seen, depth + 1) for item in items)
    else:
        # Such as a client or a file, whose state says nothing about which call this is.
        parts = [type(value).__name__]
    digest = blake2b(",".join(parts).encode(), digest_size=8).hexdigest()
    seen[id(value)] = digest, value
    return digest
