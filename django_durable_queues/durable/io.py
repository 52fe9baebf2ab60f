"""The two ways to block, so that each durable operation is written once, as a coroutine."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any

from asgiref.sync import sync_to_async

from ..store.checkpoints import Checkpoint
from . import tasks
from .run import Run, Saving


class Blocking:
    """For `def` code. None of its methods ever suspends, so `drive` needs no event loop."""

    is_async = False

    async def call(self, function: Callable[[], Any], timeout: float | None) -> Any:
        # Returned and not raised, since a StopIteration cannot leave a coroutine.
        try:
            return function(), None
        except Exception as error:
            return None, error

    async def sync[T](self, function: Callable[[], T]) -> T:
        """Call a function that may use the body's database connection."""
        return function()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def result[T](self, future: Future[T], timeout: float) -> T:
        try:
            return future.result(min(timeout, threading.TIMEOUT_MAX))
        finally:
            future.cancel()

    async def save(self, run: Run, checkpoint: Checkpoint) -> Saving:
        lock = threading.Lock()
        lock.acquire()
        run.submit(saving := Saving(run, checkpoint, lock.release))
        lock.acquire()
        return saving


class Awaiting(Blocking):
    """For `async def` code."""

    is_async = True

    async def call(self, function: Callable[[], Any], timeout: float | None) -> Any:
        try:
            if timeout is None:
                return await function(), None
            async with asyncio.timeout(timeout):
                return await function(), None
        except Exception as error:
            return None, error

    async def sync[T](self, function: Callable[[], T]) -> T:
        return await sync_to_async(function)()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def result[T](self, future: Future[T], timeout: float) -> T:
        return await asyncio.wait_for(asyncio.wrap_future(future), timeout)

    async def save(self, run: Run, checkpoint: Checkpoint) -> Saving:
        loop = asyncio.get_running_loop()
        stored = loop.create_future()
        run.submit(saving := Saving(run, checkpoint, lambda: tasks.settle(stored), loop))
        await stored
        return saving


BLOCKING, AWAITING = Blocking(), Awaiting()


def drive[T](operation: Coroutine[Any, Any, T]) -> T:
    """Run an operation that was given BLOCKING."""
    try:
        operation.send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("A blocking operation suspended.")
