"""Starting a copy of a workflow from one of its steps."""

import re
from datetime import datetime

from django.utils.translation import gettext as _

from ..models import Event, Step, WorkflowStatus
from ..text import suggest
from . import db
from .checkpoints import COLUMNS
from .enqueue import insert
from .sql import EVENT, STEP, STREAM_ITEM, WORKFLOW
from .timeline import timeline
from .waits import watch

# What a copy keeps of the way that the original was enqueued.
INHERITED = ("name", "queue", "priority", "partition_key", "timeout", "labels", "hooks", "context")
ID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

# The copy counts as claimed once, which is what makes a worker read its history.
COPY = f"""
WITH steps AS (
    INSERT INTO {STEP} ({COLUMNS}, finished_at)
    SELECT %(copy)s, 0, branch, name, call, part, fingerprint, result, error, due_at, started_at,
        finished_at
    FROM {STEP} WHERE id = ANY(%(steps)s::bigint[]) ORDER BY id
),
events AS (
    INSERT INTO {EVENT} (workflow_id, key, value, at)
    SELECT %(copy)s, key, value, at FROM {EVENT} WHERE workflow_id = %(id)s AND at <= %(until)s
),
items AS (
    INSERT INTO {STREAM_ITEM} (workflow_id, key, value, at)
    SELECT %(copy)s, key, value, at FROM {STREAM_ITEM}
    WHERE workflow_id = %(id)s AND at <= %(until)s ORDER BY id
)
UPDATE {WORKFLOW} SET claim = 1 WHERE id = %(copy)s
"""


def fork(id: str, from_step: int | str) -> str | None:
    """Enqueue a copy that has the checkpoints before this step. None if there is no original."""
    original = WorkflowStatus.objects.filter(id=id).values("arguments", *INHERITED).first()
    if original is None:
        return None
    calls = timeline(id)
    before = calls[: _index(calls, from_step)]
    kept = [step for call in before for step in call if not step.escaped]
    until = max((step.finished_at for step in kept), default=None)
    repeated = _overwritten(id, until)
    kept = [step for step in kept if step.name not in repeated]
    arguments = original.pop("arguments")
    with db.atomic():
        given = {column: value for column, value in original.items() if value is not None}
        ((copy, _created),) = insert([{**given, "parent_id": id, "relation": "fork"}], [arguments])
        db.execute(COPY, {"id": id, "copy": copy, "steps": [s.id for s in kept], "until": until})
        # Its replay reads the results of these workflows, so they must not be pruned.
        if any(step.name == "@wait_all" for step in kept):
            texts = Step.objects.filter(workflow__id=copy).values_list("name", "result")
            watch(copy, {each for pair in texts for each in ID.findall(str(pair))})
    return copy


def _overwritten(id: str, since: datetime | None) -> set[str]:
    """The checkpoints of events whose value of that time is gone. The copy sets them again."""
    events = Event.objects.filter(workflow__id=id, at__gt=since) if since else ()
    return {f"@set_event {event.key}" for event in events}


def _index(calls: list[list[Step]], from_step: int | str) -> int:
    wanted = str(from_step).strip()
    if wanted.lstrip("-").isdecimal():
        if not 1 <= int(wanted) <= len(calls) + 1:
            message = _("There is no step %(step)s: the workflow has %(count)d steps.")
            raise ValueError(message % {"step": wanted, "count": len(calls)})
        return int(wanted) - 1
    names = [call[0].name for call in calls]
    matches = {wanted} & {*names} or {name for name in names if name.endswith(f".{wanted}")}
    if len(matches) > 1:
        message = _("%(step)r could be any of these steps: %(names)s.")
        raise ValueError(message % {"step": wanted, "names": ", ".join(sorted(matches))})
    if not matches:
        message = _("The workflow has run no step %r.") % wanted
        raise ValueError(f"{message} {suggest(wanted, names)}")
    return names.index(matches.pop())
