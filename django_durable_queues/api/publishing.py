"""What a body or a step tells the outside while it runs."""

import math
from collections.abc import Callable
from functools import partial

from asgiref.sync import sync_to_async

from .. import values
from ..durable.operation import on_behalf
from ..durable.run import scope
from ..durable.steps import once
from ..store import messages
from ..text import to_key
from .body import running
from .sharing import replayed


def _report(name: str, write: Callable[[str, str, str], None], key: str, value: object) -> None:
    run = running(f"{name}()")
    key = to_key(key, "key")
    action = partial(write, run.id, key, values.encode(value, "value"))
    once([f"@{name} {key}"], str, partial(on_behalf, run, action))


def set_event(key: str, value: object) -> None:
    """Publish a value for `Handle.get_event`, in place of any earlier one under this key."""
    _report("set_event", messages.set_event, key, value)


async def aset_event(key: str, value: object) -> None:
    await replayed(set_event, key, value)


def write_stream(key: str, value: object) -> None:
    """Add a value to those that `Handle.stream` yields."""
    _report("write_stream", messages.append, key, value)


async def awrite_stream(key: str, value: object) -> None:
    await replayed(write_stream, key, value)


def set_progress(done: float, total: float | None = None) -> None:
    """Publish how far the work is. This takes no checkpoint, so call it as often as you like."""
    run = running("set_progress()")
    if not (isinstance(done, int | float) and isinstance(total, int | float | None)):
        raise TypeError(f"set_progress() takes numbers, not {done!r:.40} and {total!r:.40}.")
    if not (math.isfinite(done) and math.isfinite(total or 0)):
        raise ValueError(f"set_progress() takes finite numbers, not {done} and {total}.")
    run.proceed()
    # A replay would take the progress back to where it has already been.
    here = scope.get()
    if not (here and here.replaying):
        value = values.encode_own([done, total])
        on_behalf(run, partial(messages.set_event, run.id, messages.PROGRESS, value))


async def aset_progress(done: float, total: float | None = None) -> None:
    await sync_to_async(set_progress)(done, total)
