"""Waiting in a body for several workflows at once."""

from collections.abc import Iterable
from functools import partial

from .. import values
from ..durable.fingerprint import fingerprint
from ..durable.io import AWAITING, BLOCKING, Blocking, drive
from ..durable.operation import guarding
from ..quantities import Duration
from ..store.status import endings
from ..store.waits import Condition, watch
from .body import running
from .handles import Handle, result_text
from .waits import durably, for_workflows


async def _wait_all[R](
    io: Blocking, handles: Iterable[Handle[R]], timeout: Duration | None
) -> list[R]:
    ids = [handle.id for handle in handles]
    run = running("wait_all()")
    results: list[R] | None = None

    def read() -> list[R] | None:
        ended = endings(ids)
        if len(ended) < len({*ids}):
            return None
        return [values.decode(result_text(id, ended[id])) for id in ids]

    def look() -> str | None:
        nonlocal results
        if (results := read()) is None:
            return None
        watch(run.id, ids)  # So that they are not pruned.
        return values.encode_own(None)

    if not ids:
        return []
    group = [Condition("end", id) for id in ids]
    planned = for_workflows(run, [group], look, timeout)
    await durably(io, "@wait_all", lambda run: planned, fingerprint(ids))
    # Results never change, so a replay reads them from the workflows instead of from a copy.
    return results or await io.sync(guarding(run)(read)) or []


def wait_all[R](handles: Iterable[Handle[R]], timeout: Duration | None = None) -> list[R]:
    """Wait for all to end. Return their results in order, or raise the first one's error."""
    return drive(_wait_all(BLOCKING, handles, timeout))


async def await_all[R](handles: Iterable[Handle[R]], timeout: Duration | None = None) -> list[R]:
    return await _wait_all(AWAITING, handles, timeout)


async def _wait_first[R](
    io: Blocking, handles: Iterable[Handle[R]], timeout: Duration | None
) -> Handle[R]:
    by_id = {handle.id: handle for handle in handles}
    if not by_id:
        raise ValueError("wait_first() needs at least one handle.")

    def look() -> str | None:
        first = next(iter(endings(by_id)), None)
        return first and values.encode_own(first)

    groups = [[Condition("end", id)] for id in by_id]
    what = partial(for_workflows, groups=groups, look=look, timeout=timeout)
    return by_id[await durably(io, "@wait_first", what, fingerprint({*by_id}))]


def wait_first[R](handles: Iterable[Handle[R]], timeout: Duration | None = None) -> Handle[R]:
    """Wait for any one to end, in whatever way, and return its handle."""
    return drive(_wait_first(BLOCKING, handles, timeout))


async def await_first[R](
    handles: Iterable[Handle[R]], timeout: Duration | None = None
) -> Handle[R]:
    return await _wait_first(AWAITING, handles, timeout)
