"""A step's exception to stored text and back."""

import sys
from contextlib import suppress
from functools import cache, reduce
from typing import Any, cast

from .. import values
from ..exceptions import StepFailed, UnstorableValue
from ..store.finish import Error
from ..text import shorten

MAX_PART_BYTES = 20_000


def dump(error: Exception) -> str:
    return values.encode_own(_describe(error))


def _describe(error: BaseException) -> dict[str, Any]:
    # Only this form of an OSError's arguments has the file's name.
    args = OSError.__reduce__(error)[1] if isinstance(error, OSError) else error.args
    group = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return {
        "text": list(Error.of(error)[:3]),
        "classes": [[cls.__module__, cls.__qualname__] for cls in type(error).__mro__],
        "args": [arg if _is_plain(arg) else _as_text(arg) for arg in args],
        "attributes": {name: value for name, value in vars(error).items() if _is_plain(value)},
        "group": [_describe(each) for each in group],
    }


def _is_plain(value: object) -> bool:
    with suppress(UnstorableValue):
        # Wrapped as deeply as a description may wrap it.
        return bool(values.encode([[[[[[value]]]]]], "", limit=MAX_PART_BYTES))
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
    args = described["args"]
    if described["group"]:
        args = [args[0], [_rebuild(each) for each in described["group"]]]
    with suppress(Exception):
        if classes[0]:
            error = _construct(classes[0], args)
            vars(error).update(described["attributes"])
            return error
    builtin = next(cls for cls in classes if cls and cls.__module__ == "builtins")
    with suppress(Exception):
        return _step_failed(cast(Any, builtin))(*described["text"])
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
    base.__init__(error, *args)
    return error


@cache
def _step_failed(builtin: type) -> type[StepFailed]:
    """A StepFailed that an `except` clause for the original's built-in base still catches."""
    return type("StepFailed", (StepFailed, builtin), {"__module__": StepFailed.__module__})
