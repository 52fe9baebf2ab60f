"""The pool that runs `async def` bodies, on one event loop."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, ContextVar
from functools import partial
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext, sync_to_async

from ..durable import tasks
from ..durable.run import scope
from ..signals import workflow_started
from . import body_connections
from .execution import Execution
from .threads import Threads

T = TypeVar("T")

# The calls that the current body has in other threads. It has not stopped until they have.
_in_threads: ContextVar[set[Future[Any]]] = ContextVar("durable_queues.in_threads")


def _track(future: Future[T]) -> Future[T]:
    if (pending := _in_threads.get(None)) is not None:
        pending.add(future)
        future.add_done_callback(pending.discard)
    return future


class _SlotThread(Executor):
    """The thread, and so the connection, on which one slot's bodies make their ORM calls."""

    def __init__(self) -> None:
        self.thread = Threads()
        self.used = False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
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
        self.thread.jobs.put(job)
        return _track(future)


class _DefaultExecutor(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return _track(super().submit(fn, *args, **kwargs))


class Coroutines:
    def __init__(self, size: int, done: Callable[[Execution], None]) -> None:
        self.done = done
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_DefaultExecutor(max(size, 32)))
        self.loop.set_task_factory(tasks.create)
        self.pinged_at: float | None = None
        self.idle: list[_SlotThread] = []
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
            self.tasks.add(asyncio.Task(self._run(execution), loop=self.loop, context=Context()))

    async def _run(self, execution: Execution) -> None:
        task = asyncio.current_task()
        assert task is not None
        slot = self.idle.pop() if self.idle else _SlotThread()
        pending: set[Future[Any]] = set()
        _in_threads.set(pending)
        # Checked on the loop's thread, so that a late cancel cannot interrupt the tidying.
        execution.interrupt = partial(
            self.loop.call_soon_threadsafe, lambda: execution.interrupt and task.cancel()
        )
        left = execution.stop_at - time.monotonic()
        timer = self.loop.call_later(left, execution.interrupt) if left < math.inf else None
        try:
            async with ThreadSensitiveContext(executor=slot):
                await body(execution)
        except BaseException as error:
            execution.raised(error)
        execution.interrupt = None
        if timer:
            timer.cancel()
        while pending or slot.used:
            with suppress(asyncio.CancelledError):  # A body may have cancelled its own task.
                await asyncio.gather(
                    *map(asyncio.wrap_future, pending.copy()), return_exceptions=True
                )
                if slot.used:
                    await self.loop.run_in_executor(slot, execution.tidy)
                    slot.used = False
        execution.conclude()
        self.idle.append(slot)
        self.tasks.discard(task)
        self.done(execution)


async def body(execution: Execution) -> None:
    call = execution.begin()
    if not execution.cancelled:
        if workflow_started.receivers:
            await sync_to_async(execution.announce)()
        execution.enter()
        try:
            execution.returned(await call())
        finally:
            execution.interrupt = None
            scope.set(None)
            if "tasks" in vars(execution):
                await tasks.wind_up(execution)
