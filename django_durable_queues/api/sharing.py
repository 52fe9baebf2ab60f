"""The few connections that all of a process's async callers share.

Under ASGI each request has a thread of its own, and Django keeps a thread's connection until the
request ends. A thousand views that enqueue and then wait would hold a thousand connections.
"""

import os
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.db import connections

from ..durable.run import in_body, scope
from ..durable.steps import on_thread
from ..store import db
from ..store.connections import sessions

SIZE = 4
# A connection is closed after this long without a caller.
LINGER = 1.0


class _Connections:
    def __init__(self) -> None:
        self.free = threading.Semaphore(SIZE)
        self.lock = threading.Lock()
        # Each with the time that it came back, oldest first.
        self.idle: list[tuple[Any, float]] = []
        self.closing = False

    @contextmanager
    def lend(self, own: Any) -> Iterator[None]:
        """Put a shared connection in place of the thread's own, which is not open."""
        alias = own.alias
        with self.free:
            connections[alias] = lent = self.take(own)
            try:
                yield
            finally:
                connections[alias] = own
                self.take_back(lent)

    def take(self, own: Any) -> Any:
        with self.lock:
            lent = self.idle.pop()[0] if self.idle else None
        if lent and lent.alias == own.alias and not sessions.has_input(lent.connection):
            return lent
        if lent:
            lent.close()
        # With Django's pool, closing costs nothing, and the pool's size goes on holding.
        lent = own.copy()
        lent.inc_thread_sharing()
        return lent

    def take_back(self, lent: Any) -> None:
        if lent.pool or lent.errors_occurred or lent.in_atomic_block:
            lent.close()
            return
        with self.lock:
            self.idle.append((lent, time.monotonic()))
            if not self.closing:
                threading.Thread(
                    target=self.close_idle, name="durable-queues-closer", daemon=True
                ).start()
                self.closing = True

    def close_idle(self) -> None:
        while True:
            time.sleep(LINGER / 4)
            with self.lock:
                while self.idle and time.monotonic() - self.idle[0][1] > LINGER:
                    self.idle.pop(0)[0].close()
                if not self.idle:
                    self.closing = False
                    return


_connections = _Connections()
os.register_at_fork(after_in_child=_connections.__init__)  # type: ignore[misc]


@sync_to_async
def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    own = db.connection()
    # The caller's own connection may have a transaction, which the call must be part of.
    in_use = own.connection is not None or own.execute_wrappers
    if in_use or not own.settings_dict["AUTOCOMMIT"] or scope.get():
        return function(*args, **kwargs)
    with _connections.lend(own):
        return function(*args, **kwargs)


def to_async[**P, T](function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """As `sync_to_async`, but it opens no connection that the caller would go on holding."""
    return partial(_call, function)


async def replayed[**P, T](function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a function as `to_async` does, if it is one that takes a checkpoint in a body."""
    # Bound here, since asgiref would take a workflow's argument named `self` for its own.
    start = to_async(partial(function, *args, **kwargs))
    return await (on_thread(here, function.__name__, start) if (here := in_body()) else start())
