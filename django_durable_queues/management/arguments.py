"""Types for command-line flags."""

from argparse import ArgumentTypeError

from ..quantities import parse_seconds


def count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least 1.")
    return int(text)


def duration(text: str) -> float:
    try:
        return parse_seconds(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
