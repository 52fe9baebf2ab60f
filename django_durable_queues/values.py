"""Values to stored text and back.

The text is the ASCII JSON `[FORMAT, value]`. What JSON cannot say is `{"$": tag, "v": content}`,
and so is a dict that has a `"$"` key of its own.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from json.encoder import encode_basestring_ascii
from math import isfinite
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db.models import Choices, Model, QuerySet
from django.utils.functional import Promise
from django.utils.safestring import SafeString

from . import conf, discovery
from .exceptions import UnstorableValue
from .text import shorten

FORMAT = 1
MAX_DEPTH = 100

# JSON would join these two code points into one.
SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
# Python refuses to print or parse a longer integer in decimal.
MAX_DECIMAL_BITS = 2000
# Each of their items takes a character at least.
SIZED = frozenset([str, tuple, set, frozenset, bytes])


class Codec(NamedTuple):
    tag: str
    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]
    # Whether what it dumps may hold any other value, and so itself.
    nests: bool = False


def _dump_clock(value: datetime | time) -> list[Any]:
    if isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
        return [value.replace(tzinfo=None).isoformat(), value.fold, value.tzinfo.key]
    return [value.isoformat(), value.fold, None]


def _load_clock(kind: type[datetime] | type[time], parts: list[Any]) -> datetime | time:
    text, fold, zone = parts
    value = kind.fromisoformat(text)
    return value.replace(fold=fold, tzinfo=ZoneInfo(zone) if zone else value.tzinfo)


CODECS: dict[type, Codec] = {
    tuple: Codec("tuple", list, tuple, True),
    set: Codec("set", list, set, True),
    frozenset: Codec("frozenset", list, frozenset, True),
    bytes: Codec("bytes", lambda v: b64encode(v).decode(), b64decode),
    Decimal: Codec("decimal", str, Decimal),
    UUID: Codec("uuid", str, UUID),
    date: Codec("date", date.isoformat, date.fromisoformat),
    datetime: Codec("datetime", _dump_clock, lambda v: _load_clock(datetime, v)),
    time: Codec("time", _dump_clock, lambda v: _load_clock(time, v)),
    timedelta: Codec(
        "timedelta", lambda v: [v.days, v.seconds, v.microseconds], lambda v: timedelta(*v)
    ),
    # These are tagged only where JSON's own form would not do.
    int: Codec("int", hex, lambda v: int(v, 16)),
    float: Codec("float", repr, float),
    str: Codec("str", lambda v: re.split("(?<=[\ud800-\udbff])", v), "".join),
}
LOADERS = {"dict": dict} | {codec.tag: codec.load for codec in CODECS.values()}
BUILT_IN = frozenset([*CODECS, list, dict, bool, type(None)])

ADVICE: dict[type, str] = {
    Model: "Pass its pk instead.",
    QuerySet: "Pass a list of pks instead.",
    Promise: "Pass str() of it instead.",
    dict: "Pass a plain dict instead.",
}
OTHERWISE = "Pass plain data, or add the type with register_type()."


class _Refusal(Exception):
    """Collects the path to a refused value as the walk unwinds."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
        self.path: list[object] = []


class _Walk:
    """Turns a value into plain JSON data, and gives up as soon as it is surely too large."""

    __slots__ = ("room",)

    def __init__(self, room: int) -> None:
        self.room = room

    def items(self, whole: Any, pairs: Iterable[tuple[Any, Any]], depth: int) -> Any:
        """The list or dict that has these items, or a copy if any of them has to change."""
        self.room -= len(whole)
        if self.room < 0:
            raise OverflowError
        plain, size = whole, 0
        for key, item in pairs:
            if (kind := type(item)) is str and (
                item.isascii() or size > self.room or not SURROGATE_PAIR.search(item)
            ):
                size += len(item)
            elif kind is int and (bits := item.bit_length()) <= MAX_DECIMAL_BITS:
                size += bits // 4
            elif not (item is None or kind is bool or (kind is float and isfinite(item))):
                try:
                    if kind is dict and depth <= MAX_DEPTH:
                        changed = self.mapping(item, depth + 1)
                    elif kind is list and depth <= MAX_DEPTH:
                        changed = self.items(item, enumerate(item), depth + 1)
                    else:
                        changed = self.other(item, depth)
                except _Refusal as refusal:
                    refusal.path.insert(0, key)
                    raise
                if changed is not item:
                    plain = whole.copy() if plain is whole else plain
                    plain[key] = changed
        self.room -= size
        if self.room < 0:
            raise OverflowError
        return plain

    def mapping(self, value: dict[Any, Any], depth: int) -> dict[str, Any]:
        plain: dict[Any, Any] = self.items(value, value.items(), depth)
        size = 0
        for key in value:
            if type(key) is not str or not key.isascii():
                break
            size += len(key)
        else:
            if "$" not in value:
                self.room -= size
                return plain
        keys = self.items({key: key for key in value}, zip(value, value, strict=True), depth)
        pairs = list(zip(keys.values(), plain.values(), strict=True))
        if "$" not in value and all(type(key) is str for key, _ in pairs):
            return dict(pairs)
        return {"$": "dict", "v": pairs}

    def one(self, value: Any, depth: int) -> Any:
        try:
            return self.items([value], [(0, value)], depth)[0]
        except _Refusal as refusal:
            del refusal.path[0]
            raise

    def other(self, value: Any, depth: int) -> Any:
        """What JSON has no form for, as a tagged value."""
        kind = type(value)
        if kind in SIZED and len(value) > self.room:
            raise OverflowError
        codec = CODECS.get(kind)
        if depth > MAX_DEPTH and (codec.nests if codec else kind in (list, dict)):
            raise _Refusal(f"is nested more than {MAX_DEPTH} levels deep, or contains itself.")
        if codec:
            try:
                content = codec.dump(value)
            except Exception as error:
                raise _Refusal(
                    f"is a {kind.__qualname__} that cannot be stored: {error}"
                ) from error
            nested = depth + (kind not in BUILT_IN) if codec.nests else min(depth, MAX_DEPTH)
            return {"$": codec.tag, "v": self.one(content, nested)}
        if isinstance(value, Choices):
            return self.one(value.value, depth)
        if kind is SafeString:
            return self.one(str.__str__(value), depth)
        advice = next((a for base, a in ADVICE.items() if isinstance(value, base)), OTHERWISE)
        raise _Refusal(f"has the type {kind.__qualname__}, which cannot be stored. {advice}")


_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_from_untagged = json.JSONDecoder().raw_decode
_from_json = json.JSONDecoder(
    object_hook=lambda data: _loader(data["$"])(data["v"]) if "$" in data else data
).raw_decode


def _loader(tag: str) -> Callable[[Any], Any]:
    if tag not in LOADERS:
        discovery.import_usual()
    if tag not in LOADERS:
        discovery.import_by_name(tag)
    if tag not in LOADERS:
        raise ValueError(
            f"The stored value has a part of the unknown type {tag!r}. Call register_type() for "
            "it in an app's workflows module, with aliases= if the class has moved."
        )
    return LOADERS[tag]


def encode(value: object, what: str, limit: int | None = None) -> str:
    # The commonest results, which fit in any limit.
    if value is None or (type(value) is int and value.bit_length() < 64):
        return f"[{FORMAT},{'null' if value is None else value}]"
    return encode_parts([value], [what], limit)


def encode_own(value: object) -> str:
    """A value that this package made, which no setting limits."""
    return encode(value, "value", conf.MAX_PAYLOAD_LIMIT)


def _flat(parts: Sequence[Any]) -> str | None:
    """The text of a few ids and words, as most arguments are, without the cost of an encoder."""
    text = f"[{FORMAT}"
    for part in parts:
        kind = type(part)
        if kind is int and part.bit_length() < 64:
            text += f",{part}"
        elif kind is str and len(part) < 1000 and part.isascii():
            text += f",{encode_basestring_ascii(part)}"
        elif kind is list and not part:
            text += ",[]"
        elif part is None:
            text += ",null"
        else:
            return None
    return text + "]"


def encode_parts(parts: Sequence[object], names: Iterable[str], limit: int | None = None) -> str:
    """Several values in one text, such as a call's arguments. `names` label them in errors."""
    limit = limit or conf.get().max_payload_bytes
    try:
        text = _flat(parts) or _to_json(
            [FORMAT, *_Walk(limit).items([*parts], enumerate(parts), 1)]
        )
    except _Refusal as refusal:
        index, *keys = refusal.path
        path = dict[object, str](enumerate(names))[index] + "".join(f"[{k!r:.40}]" for k in keys)
        raise UnstorableValue(f"{shorten(path, 200)} {refusal.reason}") from refusal.__cause__
    except OverflowError:
        pass
    else:
        if len(text) <= limit:
            return text
    raise UnstorableValue(
        f"The payload ({next(iter(names))}) is larger than MAX_PAYLOAD_BYTES ({limit:,} bytes). "
        "Store the data elsewhere and pass a reference to it."
    )


def decode(text: str) -> Any:
    return decode_parts(text)[0]


def decode_parts(text: str) -> list[Any]:
    parts: list[Any] = (_from_json if '"$"' in text else _from_untagged)(text)[0]
    if (version := parts.pop(0)) != FORMAT:
        raise ValueError(f"The stored value has the format {version!r}, which this release lacks.")
    return parts
