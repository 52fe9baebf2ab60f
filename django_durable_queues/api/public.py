"""What users import from `django_durable_queues`."""

from ..exceptions import (
    EventNotSet,
    ReplayDiverged,
    Retry,
    StepFailed,
    TooManyCheckpoints,
    UnknownQueue,
    UnstorableValue,
    WorkflowCancelled,
    WorkflowFailed,
    WorkflowFinished,
    WorkflowNotFound,
)
from ..limits import Rate
from .body import anow, apatched, auuid4, current, now, patched, uuid4
from .handles import Handle, Progress, aget_handle, get_handle
from .local import workflow
from .publishing import (
    aset_event,
    aset_progress,
    awrite_stream,
    set_event,
    set_progress,
    write_stream,
)
from .queues import WorkflowQueue
from .remotes import remote
from .retries import Backoff
from .schedules import (
    adelete_schedule,
    aset_schedule,
    atrigger_schedule,
    delete_schedule,
    schedule,
    set_schedule,
    trigger_schedule,
)
from .steps import step
from .value_types import register_type
from .wait_many import await_all, await_first, wait_all, wait_first
from .waits import arecv, asleep, recv, sleep
from .why import Why
from .workflows import Call, Workflow, aenqueue, aenqueue_many, enqueue, enqueue_many

__all__ = [
    "Backoff",
    "Call",
    "EventNotSet",
    "Handle",
    "Progress",
    "Rate",
    "ReplayDiverged",
    "Retry",
    "StepFailed",
    "TooManyCheckpoints",
    "UnknownQueue",
    "UnstorableValue",
    "Why",
    "Workflow",
    "WorkflowCancelled",
    "WorkflowFailed",
    "WorkflowFinished",
    "WorkflowNotFound",
    "WorkflowQueue",
    "adelete_schedule",
    "aenqueue",
    "aenqueue_many",
    "aget_handle",
    "anow",
    "apatched",
    "arecv",
    "aset_event",
    "aset_progress",
    "aset_schedule",
    "asleep",
    "atrigger_schedule",
    "auuid4",
    "await_all",
    "await_first",
    "awrite_stream",
    "current",
    "delete_schedule",
    "enqueue",
    "enqueue_many",
    "get_handle",
    "now",
    "patched",
    "recv",
    "register_type",
    "remote",
    "schedule",
    "set_event",
    "set_progress",
    "set_schedule",
    "sleep",
    "step",
    "trigger_schedule",
    "uuid4",
    "wait_all",
    "wait_first",
    "workflow",
    "write_stream",
]
