"""The options, names and signatures of the functions that users decorate."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypedDict

from ..quantities import Duration
from ..text import to_name
from .retries import Backoff, RetryOn


class CommonOptions(TypedDict, total=False):
    """What both `@workflow` and `@step` take."""

    name: str
    aliases: Iterable[str]
    retries: int
    backoff: Duration | Backoff
    retry_on: RetryOn
    timeout: Duration | None


def dotted_path(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"


def to_names(name: str, aliases: Iterable[str] | str, kind: str) -> list[str]:
    given = [name, *([aliases] if isinstance(aliases, str) else aliases)]
    return [to_name(each, f"A {kind}'s name") for each in given]


def names_of(
    function: Callable[..., Any], kind: str, name: str | None, aliases: Iterable[str] | str
) -> list[str]:
    """The function's name and then its aliases, if it is one that any process can import."""
    if not inspect.isfunction(inspect.unwrap(function)):
        raise TypeError(
            f"@{kind} decorates a function and takes keywords only; got {function!r:.80}."
        )
    if "<" in function.__qualname__:
        raise TypeError(
            f"{dotted_path(function)} is a lambda or a nested function, so workers cannot import "
            f"it. Define a {kind} at the top level of a module."
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{dotted_path(function)} is a generator, which cannot be a {kind}.")
    names = to_names(dotted_path(function) if name is None else name, aliases, kind)
    if any(each.startswith("@") for each in names):
        raise ValueError(f"A {kind}'s name cannot start with '@': {names}.")
    return names


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """An annotation may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


@lru_cache(maxsize=4096)
def check_arguments(function: Callable[..., Any], count: int, keywords: tuple[str, ...]) -> None:
    """Whether arguments fit depends only on their number and keywords, so the answer is cached."""
    signature = signature_of(function)
    try:
        signature.bind(*[None] * count, **dict.fromkeys(keywords))
    except TypeError as error:
        raise TypeError(f"Cannot enqueue {dotted_path(function)}{signature}: {error}.") from None
