"""Waiting for something in the database. All of a process's waiters share one connection."""

import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db import InterfaceError, OperationalError, connections
from django.db.transaction import TransactionManagementError

from .. import conf
from ..durable.io import Blocking
from ..quantities import MAX_SECONDS, Duration, to_timeout
from ..store import db
from ..store.connections import sessions
from .sharing import to_async

# Reads many keys at once, and leaves out those whose value is not there yet.
type Lookup[K: Hashable, V] = Callable[[Collection[K]], Mapping[K, V]]

# A waiter is looked up again after a tenth of the time that it has waited, within these bounds.
SOONEST, LATEST = 0.001, 0.1
# The connection is closed after this long without a waiter.
LINGER = 1.0
HUNG = 5.0


@dataclass(eq=False)
class _Waiter:
    lookup: Lookup[Any, Any]
    key: Hashable
    timeout: float
    since: float = field(default_factory=time.monotonic)
    next_look: float = 0
    future: Future[Any] = field(default_factory=Future)


class _Poller:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.waiters: list[_Waiter] = []
        self.running = False

    def add(self, waiter: _Waiter) -> Future[Any]:
        with self.changed:
            self.waiters.append(waiter)
            self.changed.notify()
            if not self.running:
                threading.Thread(target=self.run, name="durable-queues-poller", daemon=True).start()
                self.running = True
        return waiter.future

    def run(self) -> None:
        connections[conf.get().database] = sessions.separate("poller")
        while due := self.next_due():
            for lookup, waiters in due.items():
                self.look(lookup, waiters)
            time.sleep(SOONEST)
        connections.close_all()

    def next_due(self) -> dict[Lookup[Any, Any], list[_Waiter]]:
        due: dict[Lookup[Any, Any], list[_Waiter]] = defaultdict(list)
        with self.changed:
            while not due:
                self.waiters = [waiter for waiter in self.waiters if not waiter.future.done()]
                if not self.changed.wait_for(lambda: self.waiters, LINGER):
                    self.running = False
                    break
                self.changed.wait(min(w.next_look for w in self.waiters) - time.monotonic())
                now = time.monotonic()
                for waiter in self.waiters:
                    if waiter.next_look <= now:
                        due[waiter.lookup].append(waiter)
        return due

    def look(self, lookup: Lookup[Any, Any], waiters: list[_Waiter]) -> None:
        found: Mapping[Any, Any] = {}
        problem, outage = None, ""
        try:
            found = lookup({waiter.key for waiter in waiters})
        except (OperationalError, InterfaceError) as error:
            outage = f" The database could not be read: {' '.join(str(error).split())}"
            connections.close_all()  # An outage is waited out.
        except Exception as error:
            problem = error
        now = time.monotonic()
        for waiter in waiters:
            waited = now - waiter.since
            # Those who have waited long are looked up at the same moments, and so in one query.
            later = (
                now + waited / 10 if waited < 10 * LATEST else math.floor(now / LATEST + 1) * LATEST
            )
            waiter.next_look = min(later, waiter.since + waiter.timeout)
            with suppress(InvalidStateError):  # Its caller has given up.
                if waiter.key in found:
                    waiter.future.set_result(found[waiter.key])
                elif problem or waited >= waiter.timeout:
                    waiter.future.set_exception(problem or TimeoutError(outage))


_poller = _Poller()
os.register_at_fork(after_in_child=_poller.__init__)  # type: ignore[misc]


def _look_first[K: Hashable, V](
    lookup: Lookup[K, V], key: K, timeout: float, what: str
) -> Mapping[K, V]:
    """Inside a transaction only its own connection sees what it wrote, and waiting could hang."""
    if not db.in_transaction():
        # A connection that was opened for this look would be held for the whole wait.
        wrapper = db.connection()
        with suppress(OperationalError, InterfaceError):  # The poller waits an outage out.
            if wrapper.connection is not None and wrapper.autocommit:
                return lookup([key])
        return {}
    if found := lookup([key]):
        return found
    if not timeout:
        raise TimeoutError
    raise TransactionManagementError(
        f"Cannot wait for {what} inside a transaction, because workers do not see what it has "
        "written until it commits. Wait after the commit; with ATOMIC_REQUESTS, mark the view "
        "with transaction.non_atomic_requests. In a test, call testing.run_until_idle() first."
    )


async def wait[K: Hashable, V](
    io: Blocking, lookup: Lookup[K, V], key: K, timeout: Duration | None, what: str
) -> V:
    seconds = MAX_SECONDS if timeout is None else to_timeout(timeout) or 0
    try:
        look = partial(_look_first, lookup, key, seconds, what)
        if found := (await to_async(look)() if io.is_async else look()):
            return found[key]
        # The poller keeps the time, so that it looks at least once. This is in case it hangs.
        return await io.result(_poller.add(_Waiter(lookup, key, seconds)), seconds + HUNG)  # type: ignore[no-any-return]
    except TimeoutError as error:
        raise TimeoutError(f"Gave up waiting for {what} after {seconds:g} s.{error}") from None
