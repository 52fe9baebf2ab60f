"""Following and controlling one enqueued workflow.

In a body, all that a handle learns or does is checkpointed, and its waits hold nothing.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Iterator
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from .. import values
from ..durable.fingerprint import fingerprint
from ..durable.io import AWAITING, BLOCKING, Blocking, drive
from ..durable.run import in_body, scope
from ..durable.steps import once
from ..exceptions import (
    EventNotSet,
    WorkflowCancelled,
    WorkflowFailed,
    WorkflowFinished,
    WorkflowNotFound,
)
from ..quantities import Duration
from ..store import messages
from ..store.cancel import cancel
from ..store.fork import fork
from ..store.messages import Cursor, Reading
from ..store.reports.situation import situation
from ..store.retry import retry
from ..store.status import Ending, endings, state_of
from ..store.waits import Condition
from ..text import to_key
from . import polling, registry
from .sharing import replayed, to_async
from .waits import durably, for_workflows, to_topic
from .why import Why, explain


class Progress(NamedTuple):
    done: float
    total: float | None


@dataclass(slots=True, unsafe_hash=True)
class Handle[R]:
    id: str
    # False if a key matched an earlier workflow, which this handle then follows.
    created: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        # Waits match ids as text. One that an enqueue has just made is in that form already.
        if not self.created:
            self.id = parse_id(self.id)

    def status(self) -> str:
        return self._once("status", self._state)

    async def astatus(self) -> str:
        return await replayed(self.status)

    def why(self) -> Why:
        """Why the workflow is not running: a `code`, and a `message` with evidence and a remedy."""

        def read() -> tuple[Any, ...]:
            return astuple(explain(_found(self.id, situation(self.id, registry.queues))))

        return Why(*self._once("why", read))

    async def awhy(self) -> Why:
        return await replayed(self.why)

    def result(self, timeout: Duration | None = None) -> R:
        """Wait for the workflow to end, then return its result or raise why it has none."""
        return drive(self._result(BLOCKING, timeout))

    async def aresult(self, timeout: Duration | None = None) -> R:
        return await self._result(AWAITING, timeout)

    def cancel(self, children: bool = True) -> bool:
        """Cancel the workflow, and by default its descendants. False if it has ended already."""
        return self._once("cancel", lambda: self._changed(cancel([self.id], children)))

    async def acancel(self, children: bool = True) -> bool:
        return await replayed(self.cancel, children)

    def retry(self) -> bool:
        """Resume a failed or cancelled workflow. False if it is in any other state."""
        return self._once("retry", lambda: self._changed(retry([self.id])))

    async def aretry(self) -> bool:
        return await replayed(self.retry)

    def fork(self, from_step: int | str) -> Handle[R]:
        """Start a copy that keeps the checkpoints before a step, given by name or number."""
        from_step = getattr(from_step, "name", from_step)
        return Handle(self._once("fork", lambda: _found(self.id, fork(self.id, from_step))), True)

    async def afork(self, from_step: int | str) -> Handle[R]:
        return await replayed(self.fork, from_step)

    def send(
        self,
        message: object,
        topic: str | None = None,
        idempotency_key: str | int | UUID | None = None,
    ) -> None:
        """Give the workflow a message for `recv`. It commits with the caller's transaction."""
        key = None if idempotency_key is None else to_key(idempotency_key, "idempotency_key")
        send = partial(
            messages.send, self.id, to_topic(topic), values.encode(message, "message"), key
        )

        def deliver() -> None:
            state, delivered = send()
            if not delivered:
                state = _found(self.id, state)
                raise WorkflowFinished(
                    f"Workflow {self.id} has ended ({state}), so it takes no messages."
                )

        self._once("send", deliver, message, topic)

    async def asend(
        self,
        message: object,
        topic: str | None = None,
        idempotency_key: str | int | UUID | None = None,
    ) -> None:
        await replayed(self.send, message, topic, idempotency_key)

    def get_event(self, key: str, timeout: Duration | None = None) -> Any:
        """Wait until the workflow has set this event, and return its latest value."""
        return drive(self._event(BLOCKING, key, timeout))

    async def aget_event(self, key: str, timeout: Duration | None = None) -> Any:
        return await self._event(AWAITING, key, timeout)

    def progress(self) -> Progress | None:
        """What the workflow last gave to `set_progress`."""

        def read() -> list[Any] | None:
            cursor = Cursor(self.id, messages.PROGRESS)
            reading = messages.events([cursor]).get(cursor)
            items = self._items(reading) if reading else []
            return values.decode(items[0][1]) if items else None

        latest = self._once("progress", read)
        return Progress(*latest) if latest else None

    async def aprogress(self) -> Progress | None:
        return await replayed(self.progress)

    def stream(self, key: str, timeout: Duration | None = None) -> Iterator[Any]:
        """Yield a stream's values, from the first, until the workflow ends."""
        after = 0
        while items := drive(self._more(BLOCKING, key, after, timeout)):
            after = items[-1][0]
            yield from (values.decode(value) for _, value in items)

    async def astream(self, key: str, timeout: Duration | None = None) -> AsyncIterator[Any]:
        after = 0
        while items := await self._more(AWAITING, key, after, timeout):
            after = items[-1][0]
            for _, value in items:
                yield values.decode(value)

    def _once[T](self, name: str, action: Callable[[], T], *arguments: object) -> T:
        return once([f"@{name} {self.id}"], lambda: fingerprint(*arguments), action)

    def _state(self) -> str:
        return _found(self.id, state_of(self.id))

    def _changed(self, count: int) -> bool:
        if not count:
            self._state()  # It raises if that is because there is no such workflow.
        return bool(count)

    def _items(self, reading: Reading) -> list[tuple[int, str]]:
        _found(self.id, reading.state)
        return reading.items

    def _result(self, io: Blocking, timeout: Duration | None) -> Coroutine[Any, Any, R]:
        condition, to_text = Condition("end", self.id), partial(result_text, self.id)
        return self._wait(io, "result", condition, endings, self.id, to_text, timeout)

    def _event(self, io: Blocking, key: str, timeout: Duration | None) -> Coroutine[Any, Any, Any]:
        cursor = Cursor(self.id, to_key(key, "key"))

        def to_text(reading: Reading) -> str:
            if not self._items(reading):
                raise EventNotSet(f"Workflow {self.id} ended without setting the event {key!r}.")
            return reading.items[0][1]

        condition = Condition("event", self.id, cursor.key)
        return self._wait(io, "get_event", condition, messages.events, cursor, to_text, timeout)

    async def _wait[T](
        self,
        io: Blocking,
        name: str,
        condition: Condition,
        lookup: polling.Lookup[Any, T],
        key: Hashable,
        to_text: Callable[[T], str],
        timeout: Duration | None,
    ) -> Any:
        """Wait until the lookup finds the key: durably in a body, and by polling outside one."""
        if scope.get() is None:
            what = f"the event {condition.key!r} of " if condition.key else ""
            found = await polling.wait(io, lookup, key, timeout, f"{what}workflow {self.id}")
            return values.decode(to_text(found))

        def read() -> str | None:
            found = lookup([key])
            return to_text(found[key]) if found else None

        # Inside a step, what is there already needs no wait.
        if not in_body() and (text := await io.sync(read)):
            return values.decode(text)
        planned = partial(for_workflows, groups=[[condition]], look=read, timeout=timeout)
        return await durably(io, f"@{name} {self.id} {condition.key}".strip(), planned)

    async def _more(
        self, io: Blocking, key: str, after: int, timeout: Duration | None
    ) -> list[tuple[int, str]]:
        if in_body():
            raise RuntimeError("stream() cannot be replayed. Read it inside a step.")
        cursor = Cursor(self.id, to_key(key, "key"), after)
        what = f"the stream {key!r} of workflow {self.id}"
        return self._items(await polling.wait(io, messages.streams, cursor, timeout, what))


values.ADVICE[Handle] = "Pass its id instead, and get it back with get_handle()."


def result_text(id: str, ending: Ending) -> str:
    """The stored result of a workflow that has ended. It raises why there is none."""
    if _found(id, ending.state) == "cancelled":
        raise WorkflowCancelled(f"Workflow {id} was cancelled.")
    if ending.result is None:
        raise WorkflowFailed(*ending.error or ("", "", ""))
    return ending.result


def _found[T](id: str, answer: T | None) -> T:
    if answer is None:
        raise WorkflowNotFound(
            f"No workflow has the id {id}. Its enqueue may be uncommitted or rolled back, "
            "or it may have been pruned."
        )
    return answer


def parse_id(id: str | UUID) -> str:
    try:
        return str(UUID(str(id).strip()))
    except ValueError:
        raise WorkflowNotFound(f"{id!r:.80} is not a workflow id, which is a UUID.") from None


def get_handle(id: str | UUID) -> Handle[Any]:
    handle: Handle[Any] = Handle(str(id))
    handle.status()
    return handle


async def aget_handle(id: str | UUID) -> Handle[Any]:
    return await to_async(get_handle)(id)
