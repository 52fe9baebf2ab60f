"""Types for command-line flags."""

import os
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..parsing import parse_bytes, parse_count, parse_seconds, parse_time


def typed[T](parse: Callable[[str], T]) -> Callable[[str], T]:
    """argparse would put its own words in place of the parser's."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except (ValueError, LookupError) as error:
            raise ArgumentTypeError(str(error)) from None

    return convert


count = typed(parse_count)
duration = typed(parse_seconds)
past = typed(parse_time)
future = typed(partial(parse_time, ahead=True))


@typed
def memory(text: str) -> int:
    size = parse_bytes(text)
    # Other programs take a bare number for kilobytes or megabytes.
    if size < 1 or (size < 10**6 and not text.strip()[-1].isalpha()):
        raise ValueError(f"{text!r} is not a size with its unit, such as 512MB or 2GiB.")
    return size


@typed
def writable_file(text: str) -> str:
    # A home directory may not exist, and a name may be too long.
    with suppress(RuntimeError, OSError):
        path = Path(text).expanduser().absolute()
        place = path if os.path.lexists(path) else path.parent
        if os.access(place, os.W_OK) and not path.is_dir() and path.parent.is_dir():
            return str(path)
    raise ValueError(f"{text!r:.200} is not a file in a directory that can be written to.")
