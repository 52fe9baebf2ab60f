"""The pool that runs `async def` bodies, on one event loop."""

import asyncio
import math
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async

from ... import carriers
from ...durable import tasks
from ...durable.io import drive
from ...durable.run import scope
from ...signals import workflow_started
from .. import body_connections
from ..execution import Execution
from ..inbox import Inbox
from ..outcomes import conclude
from .threads import Threads

_slot: ContextVar[_Slot] = ContextVar("durable_queues.slot")


class _Slot(Executor):
    """The thread, and so the connection, on which one slot's bodies make their ORM calls."""

    def __init__(self) -> None:
        self.thread = Threads()
        self.used = False
        # The calls that its body has in other threads. The body has not stopped until they have.
        self.pending: set[Future[Any]] = set()
        # Each body starts from a copy of this, which costs far less than entering anew.
        self.context = Context()
        self.context.run(_slot.set, self)
        self.context.run(drive, ThreadSensitiveContext(executor=self).__aenter__())  # type: ignore[no-untyped-call]

    def track[T](self, future: Future[T]) -> Future[T]:
        self.pending.add(future)
        future.add_done_callback(self.pending.discard)
        return future

    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        first, self.used = not self.used, True

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    if first:
                        body_connections.before_body()
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        self.thread.grow(1)
        self.thread.submit(job)
        return self.track(future)


class _DefaultExecutor(ThreadPoolExecutor):
    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future = super().submit(fn, *args, **kwargs)
        return slot.track(future) if (slot := _slot.get(None)) else future


class Coroutines:
    def __init__(self, size: int, inbox: Inbox[Any]) -> None:
        self.inbox = inbox
        self.will_tell = False
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_DefaultExecutor(max(size, 32)))
        self.loop.set_task_factory(tasks.create)
        self.pinged_at: float | None = None
        self.idle: list[_Slot] = []
        self.tasks: set[asyncio.Task[None]] = set()
        threading.Thread(target=self._work, name="durable-queues-async", daemon=True).start()

    def _work(self) -> None:
        while True:
            # asyncio raises these from a task out of the loop, as well as to whoever awaits it.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    def blocked_for(self) -> float:
        """How long the event loop has left the last of these calls unanswered."""
        now = time.monotonic()
        if self.pinged_at is None:
            self.pinged_at = now
            self.loop.call_soon_threadsafe(setattr, self, "pinged_at", None)
        return now - (self.pinged_at or now)

    def start(self, executions: list[Execution]) -> None:
        self.loop.call_soon_threadsafe(self._start, executions)

    def _start(self, executions: list[Execution]) -> None:
        for execution in executions:
            slot = self.idle.pop() if self.idle else _Slot()
            run = self._run(execution, slot)
            asyncio.Task(run, loop=self.loop, context=slot.context.copy(), eager_start=True)

    def _interrupt(self, execution: Execution, task: asyncio.Task[None]) -> None:
        # Checked on the loop's thread, so that a late cancel cannot interrupt the tidying.
        self.loop.call_soon_threadsafe(lambda: execution.interrupt and task.cancel())

    async def _run(self, execution: Execution, slot: _Slot) -> None:
        task = asyncio.current_task(self.loop)
        assert task is not None
        self.tasks.add(task)
        execution.interrupt = partial(self._interrupt, execution, task)
        timer = None
        if execution.stop_at < math.inf:
            timer = self.loop.call_later(execution.stop_at - time.monotonic(), execution.interrupt)
        try:
            await body(execution)
        except BaseException as error:
            execution.error = error
        execution.interrupt = None
        if timer:
            timer.cancel()
        while slot.pending or slot.used:
            with suppress(asyncio.CancelledError):  # A body may have cancelled its own task.
                await asyncio.gather(
                    *map(asyncio.wrap_future, slot.pending.copy()), return_exceptions=True
                )
                if slot.used:
                    await self.loop.run_in_executor(slot, execution.tidy)
                    slot.used = False
        conclude(execution)
        self.idle.append(slot)
        self.tasks.discard(task)
        self.inbox.items.append(execution)
        if not self.will_tell:
            self.will_tell = True
            self.loop.call_soon(self._tell)

    def _tell(self) -> None:
        """Bodies that end in one round of the event loop are thus stored in one transaction."""
        self.will_tell = False
        self.inbox.tell()


async def body(execution: Execution) -> None:
    call = execution.begin()
    if not execution.cancelled:
        if workflow_started.receivers:
            await sync_to_async(execution.announce)()
        execution.enter()
        try:
            execution.returned(await (_carrying(execution, call) if execution.carries else call()))
        finally:
            execution.interrupt = None
            scope.set(None)
            if "tasks" in vars(execution):
                await tasks.wind_up(execution)


async def _carrying(execution: Execution, call: Callable[[], Any]) -> Any:
    """Carriers are ordinary code, so they run on the thread that has the body's connection."""
    stack, contexts = ExitStack(), list[Context]()

    def enter() -> None:
        # A context variable can be reset only in the very context in which it was set.
        contexts.append(context := copy_context())
        context.run(stack.enter_context, carriers.restore(execution.claimed.context))
        for variable, value in context.items():
            variable.set(value)

    def leave(*error: Any) -> None:
        for context in contexts:
            context.run(stack.__exit__, *error)

    try:
        await sync_to_async(enter)()
        return await call()
    finally:
        execution.interrupt = None
        await sync_to_async(leave)(*sys.exc_info())
