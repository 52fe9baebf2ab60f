"""A step's exception to stored text and back."""

import sys
from contextlib import suppress
from email.message import Message
from functools import cache, reduce
from io import BytesIO
from typing import Any, cast
from urllib.error import HTTPError

from .. import values
from ..exceptions import StepFailed, UnstorableValue
from ..store.error import Error
from ..text import shorten

MAX_PART_BYTES = 20_000
# How deep, and how many, are the items in an error's arguments that are kept one by one.
MAX_DEPTH, MAX_ITEMS = 8, 200


def dump(error: Exception) -> str:
    return values.encode_own(_describe(error))


def _describe(error: BaseException, depth: int = 0) -> dict[str, Any]:
    # Only this form of an OSError's arguments has the file's name.
    args = OSError.__reduce__(error)[1] if isinstance(error, OSError) else error.args
    group = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return {
        "text": list(Error.of(error)[:3]),
        "classes": [[cls.__module__, cls.__qualname__] for cls in type(error).__mro__],
        "args": [_pack(arg, depth) for arg in args],
        "attributes": {name: value for name, value in vars(error).items() if _is_plain(value)},
        "group": [_describe(each) for each in group],
    }


def _pack(value: object, depth: int) -> list[Any]:
    """An argument, which may hold other errors, as those of a ValidationError do."""
    if _is_plain(value):
        return ["plain", value]
    if depth < MAX_DEPTH:
        if isinstance(value, Exception):
            return ["error", _describe(value, depth + 1)]
        if isinstance(value, dict) and len(value) <= MAX_ITEMS and _is_plain(list(value)):
            return ["dict", [[key, _pack(item, depth + 1)] for key, item in value.items()]]
        if isinstance(value, list | tuple) and len(value) <= MAX_ITEMS:
            return ["list", [_pack(item, depth + 1) for item in value]]
    return ["plain", _as_text(value)]


def _unpack(kind: str, content: Any) -> Any:
    if kind == "dict":
        return {key: _unpack(*item) for key, item in content}
    if kind == "list":
        return [_unpack(*item) for item in content]
    return _rebuild(content) if kind == "error" else content


def _is_plain(value: object) -> bool:
    with suppress(UnstorableValue):
        # Wrapped as deeply as a description may wrap it.
        wrapped = reduce(lambda inner, _: [inner], range(MAX_DEPTH * 5), value)
        return bool(values.encode(wrapped, "", limit=MAX_PART_BYTES))
    return False


def _as_text(value: object) -> str:
    with suppress(Exception):
        return shorten(str(value), MAX_PART_BYTES // 2)
    return f"<{type(value).__name__}>"


def summary(text: str) -> Error:
    """The error as a person reads it."""
    return Error(*values.decode(text)["text"])


def load(text: str) -> Exception:
    return _rebuild(values.decode(text))


def _rebuild(described: dict[str, Any]) -> Exception:
    classes = [_find(*path) for path in described["classes"]]
    args = [_unpack(*arg) for arg in described["args"]]
    if described["group"]:
        args = [args[0], [_rebuild(each) for each in described["group"]]]
    with suppress(Exception):
        if classes[0]:
            error = _construct(classes[0], args)
            vars(error).update(described["attributes"])
            return error
    for base in filter(None, classes[1:]):
        with suppress(Exception):
            error = _step_failed(cast(Any, base))(*described["text"])
            vars(error).update(described["attributes"] | vars(error))
            return error
    return StepFailed(*described["text"])


def _find(module: str, name: str) -> type[Exception] | None:
    """A class that is already loaded. Stored text never makes a worker import anything."""
    found: Any = reduce(
        lambda at, part: getattr(at, part, None), name.split("."), sys.modules.get(module)
    )
    return found if isinstance(found, type) and issubclass(found, Exception) else None


def _construct(cls: type[Exception], args: list[Any]) -> Exception:
    base: Any = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    try:
        error = cls(*args)
    except Exception:  # Its constructor takes other arguments than those that it passes up.
        error = base.__new__(cls, *args)
        if isinstance(error, HTTPError):
            # It is a file too, and no attribute can be looked up on it until it has one.
            HTTPError.__init__(error, "", 0, "", Message(), BytesIO())
    base.__init__(error, *args)
    return error


@cache
def _step_failed(base: type) -> type[StepFailed]:
    """A StepFailed that an `except` clause for the original's base class still catches."""
    return type("StepFailed", (StepFailed, base), {"__module__": StepFailed.__module__})
