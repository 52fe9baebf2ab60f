"""Carrying the caller's state, such as its time zone or tenant, to the body."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction, unwrap
from typing import Any, Protocol, runtime_checkable

from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone, translation
from django.utils.module_loading import import_string

from . import conf, values


@runtime_checkable
class Carrier(Protocol):
    """What `CONTEXT` lists. It may have a `name` to store its value under, and a `step` method."""

    def capture(self) -> object:
        """A storable value, or None. Called by each enqueue."""

    def restore(self, value: Any, /) -> AbstractContextManager[object]:
        """Entered around each execution. The value is None if nothing was captured."""


class TimeZone:
    name = "timezone"

    def capture(self) -> object:
        zone = timezone.get_current_timezone()
        # The names that zoneinfo and pytz keep. Other zones can be stored only if they are fixed.
        stored = getattr(zone, "key", None) or getattr(zone, "zone", None) or zone.utcoffset(None)
        if stored is None:
            raise ValueError(f"The time zone {zone!r} has no name to store. Activate a ZoneInfo.")
        return stored

    def restore(self, zone: Any) -> AbstractContextManager[object]:
        is_name = zone is None or isinstance(zone, str)
        return timezone.override(zone if is_name else timezone.get_fixed_timezone(zone))


class Language:
    name = "language"

    def capture(self) -> str | None:
        return translation.get_language()

    def restore(self, language: str | None) -> AbstractContextManager[object]:
        return translation.override(language) if language else nullcontext()


def configured() -> dict[str, Carrier]:
    """By the name under which each one's value is stored."""
    return _load(conf.get().context)


@cache
def _load(paths: tuple[str, ...]) -> dict[str, Carrier]:
    carriers = {}
    for path in paths:
        try:
            found = import_string(path)
            carrier = found() if isinstance(found, type) else found
        except Exception as error:
            raise ImproperlyConfigured(f"CONTEXT's {path!r} cannot be loaded: {error}") from error
        if flaw := _flaw(carrier):
            raise ImproperlyConfigured(f"CONTEXT's {path!r} {flaw}.")
        if (name := getattr(carrier, "name", path)) in carriers:
            raise ImproperlyConfigured(f"CONTEXT has two carriers named {name!r}.")
        carriers[name] = carrier
    return carriers


def _flaw(carrier: object) -> str | None:
    """What would otherwise show only as the failure of every workflow."""
    if not isinstance(carrier, Carrier):
        return "lacks capture() or restore(value)"
    if not isinstance(getattr(carrier, "name", ""), str):
        return "has a name that is not a string"
    for name in ("capture", "restore", "step"):
        method = getattr(carrier, name, None)
        if iscoroutinefunction(method) or isasyncgenfunction(method and unwrap(method)):
            return f"has an async {name}(). Make it an ordinary function"
        if name != "capture" and isgeneratorfunction(method):
            return f"has a generator for {name}(). Decorate it with contextlib.contextmanager"
    return None


def capture() -> str | None:
    state = {name: v for name, each in configured().items() if (v := each.capture()) is not None}
    return values.encode(state, "context") if state else None


@contextmanager
def restore(stored: str | None) -> Iterator[None]:
    state, carriers = values.decode(stored) if stored else {}, configured()
    # To run without it could be to run as the wrong tenant.
    if missing := state.keys() - carriers.keys():
        raise ImproperlyConfigured(
            f"The workflow was enqueued with the context {min(missing)!r}, which this worker's "
            "CONTEXT does not list. Add its carrier, then retry."
        )
    with _all(each.restore(state.get(name)) for name, each in carriers.items()):
        yield


def around_step(name: str) -> AbstractContextManager[None]:
    return _all(each.step(name) for each in configured().values() if hasattr(each, "step"))


@contextmanager
def _all(managers: Iterator[AbstractContextManager[object]]) -> Iterator[None]:
    """Enter each. None of them can swallow an error, which is the workflow's outcome."""
    with ExitStack() as stack:
        for manager in managers:
            manager.__enter__()
            stack.push(lambda *error, leave=manager.__exit__: leave(*error) and None)
        yield
