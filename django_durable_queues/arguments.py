"""A call's arguments as one stored value: the keywords' names, then every argument."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import values


def encode(args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    parts = [list(kwargs), *args, *kwargs.values()] if kwargs else [[], *args]
    return values.encode_parts(parts, _names(args, kwargs))


def _names(args: Sequence[object], kwargs: Mapping[str, object]) -> Iterator[str]:
    yield "arguments"
    yield from (f"args[{index}]" for index in range(len(args)))
    yield from (f"kwargs[{name!r}]" for name in kwargs)


def prepend(first: object, text: str) -> str:
    """Put one more argument before those of a stored call, which are not decoded."""
    stored = json.loads(text)
    stored.insert(2, json.loads(values.encode_own(first))[1])
    return json.dumps(stored, separators=(",", ":"))


def decode(text: str) -> tuple[list[Any], dict[str, Any]]:
    keywords, *given = values.decode_parts(text)
    positional = len(given) - len(keywords)
    return given[:positional], dict(zip(keywords, given[positional:], strict=True))
