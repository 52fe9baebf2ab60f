"""What users import from `django_durable_queues`."""

from ..exceptions import (
    EventNotSet,
    ReplayDiverged,
    StepFailed,
    TooManyCheckpoints,
    UnknownQueue,
    UnstorableValue,
    WorkflowCancelled,
    WorkflowFailed,
    WorkflowFinished,
    WorkflowNotFound,
)
from .calls import Call, aenqueue_many, enqueue_many
from .context import anow, apatched, auuid4, current, now, patched, uuid4
from .handles import Handle, Progress, aget_handle, get_handle
from .queues import WorkflowQueue
from .reports import aset_event, aset_progress, awrite_stream, set_event, set_progress, write_stream
from .retries import Backoff
from .steps import step
from .waits import arecv, asleep, await_all, await_first, recv, sleep, wait_all, wait_first
from .workflows import Workflow, aenqueue, enqueue, workflow

__all__ = [
    "Backoff",
    "Call",
    "EventNotSet",
    "Handle",
    "Progress",
    "ReplayDiverged",
    "StepFailed",
    "TooManyCheckpoints",
    "UnknownQueue",
    "UnstorableValue",
    "Workflow",
    "WorkflowCancelled",
    "WorkflowFailed",
    "WorkflowFinished",
    "WorkflowNotFound",
    "WorkflowQueue",
    "aenqueue",
    "aenqueue_many",
    "aget_handle",
    "anow",
    "apatched",
    "arecv",
    "aset_event",
    "aset_progress",
    "asleep",
    "auuid4",
    "await_all",
    "await_first",
    "awrite_stream",
    "current",
    "enqueue",
    "enqueue_many",
    "get_handle",
    "now",
    "patched",
    "recv",
    "set_event",
    "set_progress",
    "sleep",
    "step",
    "uuid4",
    "wait_all",
    "wait_first",
    "workflow",
    "write_stream",
]
