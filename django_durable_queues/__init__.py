"""Durable work queues on PostgreSQL with exact concurrency limits."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Django imports this module before models can be defined, so the API loads on first use.
        if name in __all__:
            return getattr(import_module(".api", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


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
