"""Checking and showing text that users wrote."""

from collections.abc import Iterable
from difflib import get_close_matches
from uuid import UUID

MAX_KEY_LENGTH = 255


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters and lone surrogates, so that the text is only ever text."""
    if text.isprintable() or text.translate(dict.fromkeys(map(ord, keep))).isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def shorten(text: str, length: int) -> str:
    """Cut the middle out of a long text, since both ends of an error matter."""
    if len(text) <= length:
        return text
    half = length // 2
    return f"{text[:half]} [{len(text) - 2 * half:,} characters cut] {text[-half:]}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := get_close_matches(name.strip().casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {', '.join(sorted(by_folded.values())[:20])}."


def to_key(value: object, what: str) -> str:
    """The text of a name or key. An integer or UUID equals its text."""
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise TypeError(f"{what} must be a string, an integer or a UUID, not {value!r:.80}.")
    key = str(value)
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        raise ValueError(f"{what} must have 1 to {MAX_KEY_LENGTH} characters, not {len(key):,}.")
    if "\0" in key or key.encode(errors="replace").decode() != key:
        raise ValueError(f"{what} cannot hold NUL or a lone surrogate: {key!r}.")
    return key


def to_name(value: object, what: str) -> str:
    """The name of a queue, workflow or step, which must be safe to print anywhere."""
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a string, not {value!r:.80}.")
    name = to_key(value, what)
    if not name.isprintable() or name != name.strip():
        raise ValueError(f"{what} must be printable, with no space at either end: {name!r}.")
    return name
