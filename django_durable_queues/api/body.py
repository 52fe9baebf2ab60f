"""What a body can ask about its own execution, with the same answers in every replay."""

import uuid
from asyncio import CancelledError
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Protocol

from django.conf import settings
from django.utils import timezone

from .. import values
from ..durable.io import AWAITING, BLOCKING, Blocking, drive
from ..durable.operation import Operation, refuse_in_transaction
from ..durable.run import Run, Scope, in_body, scope
from ..store.checkpoints import PATCHED
from ..text import to_key


class Current(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def queue(self) -> str: ...
    @property
    def attempt(self) -> int: ...
    @property
    def cancelled(self) -> bool: ...
    @property
    def step_key(self) -> str: ...


def current() -> Current:
    """The execution that is in progress."""
    return running("current()")


def running(what: str) -> Run:
    if here := scope.get():
        return here.run
    raise RuntimeError(f"{what} works only inside a workflow that a worker is running.")


async def _recorded[T](io: Blocking, name: str, make: Callable[[], T]) -> T:
    return await _record(io, _operation(here, name), make) if (here := in_body()) else make()


def _operation(here: Scope, name: str, key: str | None = None) -> Operation:
    refuse_in_transaction(here.run, f"{name[1:]}()")
    return Operation(here, [name], key=key)


async def _record[T](io: Blocking, op: Operation, make: Callable[[], T]) -> T:
    try:
        checkpoint = await op.begin(io) or await op.save(io, op.outcome(values.encode_own(make())))
    except CancelledError as error:
        op.cancelled(error, record=True)
        raise
    return op.unpack(checkpoint)  # type: ignore[no-any-return]


def _now() -> datetime:
    if (here := scope.get()) is None:
        return timezone.now()
    # The database's clock, which is the one that sleep() goes by.
    return datetime.fromtimestamp(here.run.clock()[1], UTC if settings.USE_TZ else None)


def now() -> datetime:
    """As `django.utils.timezone.now()`."""
    return drive(_recorded(BLOCKING, "@now", _now))


async def anow() -> datetime:
    return await _recorded(AWAITING, "@now", _now)


def uuid4() -> uuid.UUID:
    return drive(_recorded(BLOCKING, "@uuid4", uuid.uuid4))


async def auuid4() -> uuid.UUID:
    return await _recorded(AWAITING, "@uuid4", uuid.uuid4)


async def _patched(io: Blocking, name: str) -> bool:
    key = to_key(name, "A patch's name")
    if (here := in_body()) is None:
        return True
    run, reached = here.run, here.reached
    if key not in run.patches:
        op = _operation(here, PATCHED, key)
        # Known at once, so that whoever asks before this call has returned gets the same answer.
        past = op.past.outcome
        answer = op.unpack(past) if past else not run.history.went_past(here.branch, reached)
        run.patches[key] = answer
        await _record(io, op, lambda: answer)
        here.reached = reached
    return run.patches[key]


def patched(name: str) -> bool:
    """True, unless this workflow went past here before the code had this call."""
    return drive(_patched(BLOCKING, name))


async def apatched(name: str) -> bool:
    return await _patched(AWAITING, name)
