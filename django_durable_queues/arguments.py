"""A call's arguments as one stored value: the keywords' names, then every argument."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import values


def encode(args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    def names() -> Iterator[str]:
        yield "arguments"
        yield from (f"args[{index}]" for index in range(len(args)))
        yield from (f"kwargs[{name!r}]" for name in kwargs)

    return values.encode_parts([list(kwargs), *args, *kwargs.values()], names())


def decode(text: str) -> tuple[list[Any], dict[str, Any]]:
    keywords, *given = values.decode_parts(text)
    positional = len(given) - len(keywords)
    return given[:positional], dict(zip(keywords, given[positional:], strict=True))
