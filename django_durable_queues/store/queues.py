"""A queue's row: what its workers declare, and what an operator overrides."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db.models import DateTimeField, Value
from django.db.models.functions import Greatest, Now

from ..limits import Limits, to_stored
from ..models import Queue, Worker
from ..models.queue import FOREVER
from . import db, tickets
from .wake import SURVEY, wake

FIELDS = ["declared", "overrides", "workers", "version"]


def get(name: str, declared: Mapping[str, Limits]) -> Queue:
    """A queue has no row until a worker serves it or an operator changes it."""
    return (Queue.objects.filter(name=name).first() or Queue(name=name)).assuming(declared)


@contextmanager
def _changing(declared: Mapping[str, dict[str, Any]]) -> Iterator[list[Queue]]:
    """Lock these queues' rows, made with the given declarations if need be, and then save them."""
    with db.atomic():
        new = [Queue(name=name, declared=declared[name]) for name in sorted(declared)]
        Queue.objects.bulk_create(new, ignore_conflicts=True)
        rows = Queue.objects.filter(name__in=declared).order_by("name")
        queues = list(rows.select_for_update(no_key=True))
        before = [_key_limits(queue.limits) for queue in queues]
        yield queues
        for queue, old in zip(queues, before, strict=True):
            queue.version += 1
            if queue.limits.partitioned and _key_limits(queue.limits) != old:
                tickets.reissue(queue.name)
        # bulk_update would build a CASE for each field of each queue, which takes far longer.
        Queue.objects.bulk_create(
            queues, update_conflicts=True, unique_fields=["name"], update_fields=FIELDS
        )
        wake([SURVEY])


def _key_limits(limits: Limits) -> tuple[object, ...]:
    return (
        limits.partitioned,
        limits.ordered,
        limits.partition_concurrency,
        limits.partition_rate_limit,
    )


def redeclare(names: Collection[str]) -> None:
    """Recompute these queues' declared limits, in the transaction that changed their workers."""
    with _changing({name: {} for name in names}) as queues:
        # Read under the locks, so that the second of two starting workers sees the first.
        workers = list(Worker.objects.values_list("queues", "draining"))
        for queue in queues:
            serving = [
                (served[queue.name], gone) for served, gone in workers if queue.name in served
            ]
            if serving:
                queue.declared = Limits.strictest(limits for limits, _ in serving).to_json()
            queue.workers = sum(not draining for _, draining in serving)


def _control(name: str, declared: Limits, change: Callable[[Queue], object]) -> None:
    def apply() -> None:
        with _changing({name: declared.to_json()}) as (queue,):
            change(queue)

    # Every claim needs the queue's row, so it is never locked for as long as a caller may take.
    # Under manual transaction management there is no choice: Django cannot tell the commit.
    wrapper = db.connection()
    if db.in_users_transaction() and wrapper.in_atomic_block and wrapper.commit_on_exit:
        wrapper.on_commit(apply)
    else:
        apply()


def pause(name: str, declared: Limits, until: float | datetime | None) -> None:
    """Start nothing until then. A pause never cuts another one short."""
    if isinstance(until, float):
        end: Any = Now() + timedelta(seconds=until)
    else:
        end = Value(until or FOREVER, DateTimeField())
    _pause_until(name, declared, Greatest(end, "paused_until"))


def resume(name: str, declared: Limits) -> None:
    _pause_until(name, declared, None)


def _pause_until(name: str, declared: Limits, end: Greatest | None) -> None:
    _control(name, declared, lambda _: Queue.objects.filter(name=name).update(paused_until=end))


def override(name: str, declared: Limits, limits: Mapping[str, Any]) -> None:
    """Put these limits in place of the declared ones. None lifts a limit."""
    for limit, value in limits.items():
        if reason := declared.bars(limit, value):
            raise ValueError(f"Queue {name!r}: {reason}")
    stored = {limit: to_stored(limit, value) for limit, value in limits.items()}
    _control(name, declared, lambda queue: queue.overrides.update(stored))


def clear_overrides(name: str, declared: Limits, limits: Collection[str] = ()) -> None:
    """Go back to the declared value of these limits, or of all."""

    def clear(queue: Queue) -> None:
        queue.overrides = {n: v for n, v in queue.overrides.items() if limits and n not in limits}

    _control(name, declared, clear)
