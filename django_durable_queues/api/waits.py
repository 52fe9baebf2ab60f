"""Waits in a body, which hold no thread and no slot."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from .. import values
from ..durable.fingerprint import fingerprint
from ..durable.io import AWAITING, BLOCKING, Blocking, drive
from ..durable.operation import Operation, guarding, refuse_in_transaction
from ..durable.run import Run, in_body
from ..durable.tasks import refuse_unfollowed
from ..durable.waiting import Wait, wait
from ..quantities import Duration, to_moment, to_timeout
from ..store import messages
from ..store.status import endings
from ..store.waits import Condition, watch
from ..text import to_key
from .context import running

if TYPE_CHECKING:
    from .handles import Handle

R = TypeVar("R")


async def durably(io: Blocking, name: str, what: Callable[[Run], Wait], print: str = "") -> Any:
    """Make a wait of this name. `print` is the fingerprint of what it waits for."""
    call = f"{name[1:].partition(' ')[0]}()"
    run = running(call)
    if (here := in_body()) is None:
        raise RuntimeError(f"{call} cannot wait inside a step. Call it from the workflow's body.")
    refuse_in_transaction(run, call)
    if io.is_async:
        refuse_unfollowed(call)
    planned = what(run)
    op = Operation(here, [name], print)
    return op.unpack(await wait(io, op, planned))


def for_workflows(
    run: Run,
    groups: list[list[Condition]],
    look: Callable[[], str | None],
    timeout: Duration | None,
) -> Wait:
    """A wait for something to happen to other workflows."""
    targets = {condition.target for group in groups for condition in group}

    def prepare() -> None:
        behind = watch(run.id, targets)
        if all(any(condition.target in behind for condition in group) for group in groups):
            raise RuntimeError(
                f"Workflow {run.id} would wait for ever for {min(behind)}, which cannot start "
                "before it ends: it is behind it in an ordered queue, or is the same workflow. "
                "Put it on another queue, or declare this one with ordered=False."
            )

    message = f"Gave up waiting for workflow {min(targets)}."
    return Wait(to_timeout(timeout), look, groups, message, prepare)


async def _sleep(io: Blocking, until: Duration | datetime) -> None:
    await durably(io, "@sleep", lambda run: Wait(to_moment(until, "sleep()'s argument")))


def sleep(until: Duration | datetime) -> None:
    """Go on after a duration, or at a time."""
    drive(_sleep(BLOCKING, until))


async def asleep(until: Duration | datetime) -> None:
    await _sleep(AWAITING, until)


def to_topic(topic: str | None) -> str:
    return "" if topic is None else to_key(topic, "topic")


async def _recv(io: Blocking, topic: str | None, timeout: Duration | None) -> Any:
    key = to_topic(topic)

    def what(run: Run) -> Wait:
        groups = [[Condition("message", run.id, key)]]
        message = f"No message came on the topic {topic!r} in time."
        return Wait(to_timeout(timeout), partial(messages.receive, run.id, key), groups, message)

    return await durably(io, f"@recv {key}".strip(), what)


def recv(topic: str | None = None, timeout: Duration | None = None) -> Any:
    """Take the oldest message on the topic, waiting for one if need be."""
    return drive(_recv(BLOCKING, topic, timeout))


async def arecv(topic: str | None = None, timeout: Duration | None = None) -> Any:
    return await _recv(AWAITING, topic, timeout)


async def _wait_all(
    io: Blocking, given: "Iterable[Handle[R]]", timeout: Duration | None
) -> list[R]:
    handles = list(given)
    ids = [handle.id for handle in handles]
    run = running("wait_all()")
    results: list[R] | None = None

    def read() -> list[R] | None:
        ended = endings(ids)
        if len(ended) < len({*ids}):
            return None
        return [handle.unpack(ended[handle.id]) for handle in handles]

    def look() -> str | None:
        nonlocal results
        if (results := read()) is None:
            return None
        watch(run.id, ids)  # So that they are not pruned.
        return values.encode_own(None)

    if not ids:
        return []
    group = [Condition("end", id) for id in ids]
    planned = for_workflows(run, [group], look, timeout)
    await durably(io, "@wait_all", lambda run: planned, fingerprint(ids))
    # Results never change, so a replay reads them from the workflows instead of from a copy.
    return results or await io.sync(guarding(run)(read)) or []


def wait_all(handles: "Iterable[Handle[R]]", timeout: Duration | None = None) -> list[R]:
    """Wait for all to end. Return their results in order, or raise the first one's error."""
    return drive(_wait_all(BLOCKING, handles, timeout))


async def await_all(handles: "Iterable[Handle[R]]", timeout: Duration | None = None) -> list[R]:
    return await _wait_all(AWAITING, handles, timeout)


async def _wait_first(
    io: Blocking, handles: "Sequence[Handle[R]]", timeout: Duration | None
) -> "Handle[R]":
    if not handles:
        raise ValueError("wait_first() needs at least one handle.")
    by_id = {handle.id: handle for handle in handles}

    def look() -> str | None:
        first = next(iter(endings(by_id)), None)
        return first and values.encode_own(first)

    groups = [[Condition("end", id)] for id in by_id]
    what = partial(for_workflows, groups=groups, look=look, timeout=timeout)
    return by_id[await durably(io, "@wait_first", what, fingerprint({*by_id}))]


def wait_first(handles: "Iterable[Handle[R]]", timeout: Duration | None = None) -> "Handle[R]":
    """Wait for any one to end, in whatever way, and return its handle."""
    return drive(_wait_first(BLOCKING, list(handles), timeout))


async def await_first(
    handles: "Iterable[Handle[R]]", timeout: Duration | None = None
) -> "Handle[R]":
    return await _wait_first(AWAITING, list(handles), timeout)
