"""A queue's row: what its workers declare, and what an operator overrides."""

import json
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
from .sql import QUEUE, to_json
from .wake import SURVEY, wake

# An update that changes nothing locks the row, and in the order that a claim does.
LOCK = f"""
INSERT INTO {QUEUE} AS old (name, declared, overrides, workers, version)
SELECT key, value, '{{}}', 0, 1 FROM jsonb_each(%(declared)s) ORDER BY key
ON CONFLICT (name) DO UPDATE SET version = old.version
RETURNING name, declared::text, overrides::text, workers
"""
SAVE = f"""
UPDATE {QUEUE} old
SET declared = new.declared, overrides = new.overrides, workers = new.workers, version = version + 1
FROM json_to_recordset(%(queues)s) new(name text, declared jsonb, overrides jsonb, workers int)
WHERE old.name = new.name
"""
FIELDS = ("name", "declared", "overrides", "workers")


def get(name: str, declared: Mapping[str, Limits]) -> Queue:
    """A queue has no row until a worker serves it or an operator changes it."""
    return (Queue.objects.filter(name=name).first() or Queue(name=name)).assuming(declared)


@contextmanager
def _changing(declared: Mapping[str, dict[str, Any]]) -> Iterator[list[Queue]]:
    """Lock these queues' rows, made with the given declarations if need be, and then save them."""
    with db.atomic():
        rows = db.execute(LOCK, {"declared": to_json(declared)}, prepare=True)
        queues = [
            Queue(name=name, declared=json.loads(own), overrides=json.loads(put), workers=workers)
            for name, own, put, workers in rows
        ]
        before = [_key_limits(queue.limits) for queue in queues]
        yield queues
        for queue, old in zip(queues, before, strict=True):
            if queue.limits.partitioned and _key_limits(queue.limits) != old:
                tickets.reissue(queue.name)
        saved = [{field: getattr(queue, field) for field in FIELDS} for queue in queues]
        db.execute(SAVE, {"queues": to_json(saved)}, prepare=True)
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
