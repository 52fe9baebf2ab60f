"""An execution whose database work all happens on the test's thread."""

import asyncio
import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context
from functools import partial
from typing import Any

from asgiref.current_thread_executor import CurrentThreadExecutor
from asgiref.sync import ThreadSensitiveContext

from ..durable import tasks
from ..durable.history import Site
from ..exceptions import ReplayDiverged
from ..store.error import Error
from ..store.finish import failed
from ..worker.execution import Execution, TransactionLeftOpen
from ..worker.outcomes import conclude
from ..worker.pools import coroutines, threads
from .autocommit import postgresql_connections

# How long a body with several tasks must have done nothing to be taken as waiting.
QUIET = 0.015


class InlineExecution(Execution):
    # No wait is short enough to sit out, so that only `advance` ends one.
    short = -math.inf
    replay = False
    # In a replay, the execution that came before.
    previous: InlineExecution | None = None
    # The calls that an `async def` body has on the test's thread.
    calls = 0

    @property
    def leaving(self) -> bool:  # type: ignore[override]
        return self.replay and self.progressed

    @property
    def quiet(self) -> float:  # type: ignore[override]
        return math.inf if self.calls else QUIET

    def run(self) -> None:
        if self.workflow.is_async:
            here = _TestThread(self)
            with ThreadPoolExecutor(1) as other:
                ended = other.submit(Context().run, asyncio.run, self._run(here))
                try:
                    here.run_until_future(ended)
                except BaseException:
                    # Ctrl-C or a test's timeout. The body may need this thread in order to stop.
                    self.cancel()
                    here.run_until_future(ended)
                    raise
            self.tidy()
            conclude(self)
        else:
            threads.run(self, lambda execution: None)
        if self.replay and self.outcome["state"] in ("succeeded", "waiting"):
            self._check_replay()

    async def _run(self, here: _TestThread) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        loop.set_task_factory(tasks.create)
        self.interrupt = partial(
            loop.call_soon_threadsafe, lambda: self.interrupt and task.cancel()
        )
        if self.timeout:
            loop.call_later(self.timeout, self.interrupt)
        try:
            async with ThreadSensitiveContext(executor=here):
                await coroutines.body(self)
        except BaseException as error:
            self.error = error
        self.interrupt = None

    def tidy(self) -> None:
        """A worker would close a connection that is left in a transaction. The test needs it."""
        for wrapper in postgresql_connections():
            if not wrapper.autocommit:
                self.error = self.error or TransactionLeftOpen(
                    f"The body left a transaction open on the database {wrapper.alias!r}."
                )
                while wrapper.atomic_blocks:
                    wrapper.atomic_blocks[-1].__exit__(TransactionLeftOpen, None, None)
                wrapper.rollback()
                wrapper.set_autocommit(True)

    def _check_replay(self) -> None:
        if site := self._skipped():
            self.error = self.halted = ReplayDiverged(
                f"A replay did not come back to {site}. Keep the body deterministic: read the "
                "time, random numbers and the database in steps."
            )
            self.outcome = failed(*self.key, Error.of(self.error))
        elif self.progressed and self.outcome["state"] == "succeeded":
            # Once more, so that the last step is replayed too.
            self.outcome = {"id": self.id, "claim": self.claim, "state": "waiting", "until": 0}

    def _skipped(self) -> Site | None:
        """A call that the previous execution made and this one did not.

        A worker allows that, since a deploy may remove a step. Here the code is the same.
        """
        if self.previous and self.previous.attempt == self.attempt:
            for key, past in self.history.unvisited.items():
                # The body may have cancelled its other tasks at any point.
                if not past.site.branch and key not in self.previous.history.unvisited:
                    return past.site
        return None


class _TestThread(CurrentThreadExecutor):
    def __init__(self, execution: InlineExecution) -> None:
        super().__init__(None)
        self.execution = execution

    def submit(self, *args: Any, **kwargs: Any) -> Future[Any]:
        loop = asyncio.get_running_loop()
        future: Future[Any] = super().submit(*args, **kwargs)
        self.execution.calls += 1
        asyncio.wrap_future(future, loop=loop).add_done_callback(self._done)
        return future

    def _done(self, future: asyncio.Future[Any]) -> None:
        if not future.cancelled():
            future.exception()  # Its caller has it too.
        self.execution.calls -= 1
        if not self.execution.looking:
            self.execution.stepped_at = time.monotonic()
