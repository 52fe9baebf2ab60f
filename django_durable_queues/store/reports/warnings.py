"""What needs a person, because it will not pass by itself."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ... import readable
from ...text import printable
from .. import db
from ..sql import NOW, WORKFLOW
from .load import Load

MAX_NAMED = 5
MAX_HALTED = 1000
# A transaction is long after this many seconds. Another role's start is hidden, so it is also
# long once this many others have begun since.
LONG_SECONDS = 60
LONG_TRANSACTIONS = 100_000

HALTED = f"""
SELECT halting.name, min(id::text), count(*)
FROM unnest(%(queues)s::text[]) halting(name), LATERAL (
    SELECT id FROM {WORKFLOW} WHERE holds_turn AND queue = halting.name AND state || '' = 'failed'
    ORDER BY partition_key LIMIT {MAX_HALTED}) halted
GROUP BY 1 ORDER BY 1
"""

# A statement's text is left out, since it may hold data that the reader must not see.
HOLDING_VACUUM = f"""
SELECT kind, name, concat_ws(', ', VARIADIC details), extract(epoch FROM {NOW} - since)::int, behind
FROM (
    SELECT CASE WHEN datname IS NULL THEN 'replica' ELSE 'session' END, pid::text,
        ARRAY[usename::text, nullif(application_name, ''), state],
        xact_start, greatest(age(backend_xmin), age(backend_xid))
    FROM pg_stat_activity
    WHERE coalesce(datname = current_database(), true) AND pid <> pg_backend_pid()
      AND usename IS NOT NULL AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL
    SELECT 'prepared', gid, ARRAY[owner::text], prepared, age(transaction)
    FROM pg_prepared_xacts WHERE database = current_database()
    UNION ALL
    SELECT 'slot', slot_name::text, ARRAY[slot_type], NULL, age(xmin) FROM pg_replication_slots
) holders(kind, name, details, since, behind)
WHERE behind > %(transactions)s OR behind >= 0 AND since < {NOW} - %(seconds)s * interval '1 s'
ORDER BY behind DESC, since LIMIT 3
"""


class Warning(NamedTuple):
    # no_worker, unknown_workflow, halted or long_transaction.
    code: str
    message: str
    queue: str | None = None
    # The id of the workflow to look at.
    workflow: str | None = None


def read(loads: Collection[Load]) -> list[Warning]:
    return [*_unserved(loads), *_unknown(loads), *_halted(loads), *_long_transactions()]


def _unserved(loads: Collection[Load]) -> Iterator[Warning]:
    message = _(
        "The queue “%(queue)s” has work, but no live worker serves it. "
        "Start one with manage.py runworkers."
    )
    renamed = _("If it was renamed, carry its work over with manage.py queues move.")
    for load in loads:
        if load.unserved:
            text = message % {"queue": printable(load.queue.name)}
            yield Warning(
                "no_worker", text if load.declared else f"{text} {renamed}", load.queue.name
            )


def _unknown(loads: Collection[Load]) -> Iterator[Warning]:
    message = _(
        "No worker of the queue “%(queue)s” knows %(names)s. Deploy the code to its workers, "
        "add a former name to aliases=, or cancel those workflows."
    )
    for load in loads:
        if load.unknown:
            names = ", ".join(load.unknown[:MAX_NAMED]) + ", …" * (len(load.unknown) > MAX_NAMED)
            text = message % {"queue": load.queue.name, "names": names}
            yield Warning("unknown_workflow", printable(text), load.queue.name)


def _halted(loads: Collection[Load]) -> Iterator[Warning]:
    halting = [load.queue.name for load in loads if load.failed.value and load.queue.limits.ordered]
    for queue, id, count in db.execute(HALTED, {"queues": halting}) if halting else ():
        message = ngettext(
            "A line of the queue “%(queue)s” is halted by the failed workflow %(id)s. "
            "Retry or cancel it.",
            "At least %(count)d lines of the queue “%(queue)s” are halted by failed workflows, "
            "such as %(id)s. Retry or cancel them.",
            count,
        )
        text = message % {"queue": printable(queue), "id": id, "count": count}
        yield Warning("halted", text, queue, id)


def _long_transactions() -> Iterator[Warning]:
    messages = {
        "session": _(
            "The transaction of PostgreSQL process %(name)s (%(details)s) has held back vacuum "
            "for %(age)s, which slows every queue. Let it end, or run "
            "SELECT pg_terminate_backend(%(name)s)."
        ),
        "replica": _(
            "The replica of PostgreSQL process %(name)s (%(details)s) has held back vacuum for "
            "%(age)s, which slows every queue. End the long transaction on that replica, or turn "
            "off its hot_standby_feedback."
        ),
        "prepared": _(
            "The prepared transaction “%(name)s” (%(details)s) has held back vacuum for %(age)s, "
            "which slows every queue. Commit it or roll it back."
        ),
        "slot": _(
            "The replication slot “%(name)s” (%(details)s) has held back vacuum for %(age)s, "
            "which slows every queue. End the long transaction on its replica, or drop the slot if "
            "the replica is gone."
        ),
    }
    params = {"seconds": LONG_SECONDS, "transactions": LONG_TRANSACTIONS}
    for kind, name, details, seconds, behind in db.execute(HOLDING_VACUUM, params):
        if seconds is None:
            age = _("%(count)d transactions") % {"count": behind}
        else:
            age = readable.duration(timedelta(seconds=seconds))
        text = messages[kind] % {"name": name, "details": details, "age": age}
        yield Warning("long_transaction", printable(text))
