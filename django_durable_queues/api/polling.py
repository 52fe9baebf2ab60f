"""Waiting for something in the database. All of a process's waiters share one connection."""

import asyncio
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from asgiref.sync import sync_to_async
from django.db import InterfaceError, OperationalError, connections
from django.db.transaction import TransactionManagementError

from ..quantities import MAX_SECONDS, Duration, to_seconds
from ..store import db

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
# Reads many keys at once, and leaves out those whose value is not there yet.
Lookup: TypeAlias = Callable[[Collection[K]], Mapping[K, V]]

# A waiter is looked up again after a tenth of the time that it has waited, within these bounds.
SOONEST, LATEST = 0.002, 0.1
# The connection is closed after this long without a waiter.
LINGER = 1.0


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
        problem = None
        try:
            found = lookup({waiter.key for waiter in waiters})
        except (OperationalError, InterfaceError):
            connections.close_all()  # An outage is waited out.
        except Exception as error:
            problem = error
        now = time.monotonic()
        for waiter in waiters:
            waited = now - waiter.since
            waiter.next_look = now + min(waited / 10, LATEST, waiter.timeout - waited)
            with suppress(InvalidStateError):  # Its caller has given up.
                if waiter.key in found:
                    waiter.future.set_result(found[waiter.key])
                elif problem or waited >= waiter.timeout:
                    waiter.future.set_exception(problem or TimeoutError())


_poller = _Poller()
os.register_at_fork(after_in_child=_poller.__init__)  # type: ignore[misc]


def _without_waiting(lookup: Lookup[K, V], key: K, timeout: float, what: str) -> V:
    """Inside a transaction only its own connection sees what it wrote, and waiting could hang."""
    if key in (found := lookup([key])):
        return found[key]
    if not timeout:
        raise TimeoutError
    raise TransactionManagementError(
        f"Cannot wait for {what} inside a transaction, because workers do not see what it has "
        "written until it commits. Wait after the commit; with ATOMIC_REQUESTS, mark the view "
        "with transaction.non_atomic_requests."
    )


def _seconds(timeout: Duration | None) -> float:
    return MAX_SECONDS if timeout is None else max(0, to_seconds(timeout, "timeout", -MAX_SECONDS))


def _timed_out(what: str, seconds: float) -> TimeoutError:
    return TimeoutError(f"Gave up waiting for {what} after {seconds:g} s.")


def wait(lookup: Lookup[K, V], key: K, timeout: Duration | None, what: str) -> V:
    seconds = _seconds(timeout)
    try:
        if db.in_transaction():
            return _without_waiting(lookup, key, seconds, what)
        # What is there already costs one query, and no second connection.
        if key in (found := lookup([key])):
            return found[key]
        future: Future[V] = _poller.add(_Waiter(lookup, key, seconds))
        try:
            return future.result(min(seconds + LINGER, threading.TIMEOUT_MAX))
        finally:
            future.cancel()
    except TimeoutError:
        raise _timed_out(what, seconds) from None


async def await_(lookup: Lookup[K, V], key: K, timeout: Duration | None, what: str) -> V:
    seconds = _seconds(timeout)
    try:
        if await sync_to_async(db.in_transaction)():
            return await sync_to_async(_without_waiting)(lookup, key, seconds, what)
        future: Future[V] = _poller.add(_Waiter(lookup, key, seconds))
        return await asyncio.wait_for(asyncio.wrap_future(future), seconds + LINGER)
    except TimeoutError:
        raise _timed_out(what, seconds) from None
