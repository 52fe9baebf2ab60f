"""Waits in a body, which hold no thread and no slot."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from ..durable.io import AWAITING, BLOCKING, Blocking, drive
from ..durable.operation import Operation, refuse_in_transaction
from ..durable.run import Run, in_body
from ..durable.tasks import refuse_unfollowed
from ..durable.waiting import Wait, wait
from ..quantities import Duration, to_moment, to_timeout
from ..store import messages
from ..store.waits import Condition, watch
from ..text import to_key
from .body import running


async def durably(io: Blocking, name: str, what: Callable[[Run], Wait], digest: str = "") -> Any:
    """Make a wait of this name. `digest` is the fingerprint of what it waits for."""
    call = f"{name[1:].partition(' ')[0]}()"
    run = running(call)
    if (here := in_body()) is None:
        raise RuntimeError(f"{call} cannot wait inside a step. Call it from the workflow's body.")
    refuse_in_transaction(run, call)
    if io.is_async:
        refuse_unfollowed(call)
    planned = what(run)
    op = Operation(here, [name], digest)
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
        take = partial(messages.receive, run.id, key)
        put_back = partial(messages.put_back, run.id, key)
        return Wait(to_timeout(timeout), take, groups, message, put_back=put_back)

    return await durably(io, f"@recv {key}".strip(), what)


def recv(topic: str | None = None, timeout: Duration | None = None) -> Any:
    """Take the oldest message on the topic, waiting for one if need be."""
    return drive(_recv(BLOCKING, topic, timeout))


async def arecv(topic: str | None = None, timeout: Duration | None = None) -> Any:
    return await _recv(AWAITING, topic, timeout)
