"""What users import from `django_durable_queues`."""

from ..exceptions import (
    UnknownQueue,
    UnstorableValue,
    WorkflowCancelled,
    WorkflowFailed,
    WorkflowNotFound,
)
from .calls import Call, aenqueue_many, enqueue_many
from .context import current
from .handles import Handle, aget_handle, get_handle
from .queues import WorkflowQueue
from .retries import Backoff
from .workflows import Workflow, aenqueue, enqueue, workflow

__all__ = [
    "Backoff",
    "Call",
    "Handle",
    "UnknownQueue",
    "UnstorableValue",
    "Workflow",
    "WorkflowCancelled",
    "WorkflowFailed",
    "WorkflowNotFound",
    "WorkflowQueue",
    "aenqueue",
    "aenqueue_many",
    "aget_handle",
    "current",
    "enqueue",
    "enqueue_many",
    "get_handle",
    "workflow",
]
