"""The admin's pages. They only show what the store reads."""

from .queues import QueueAdmin
from .workers import WorkerAdmin
from .workflows import WorkflowAdmin

__all__ = ["QueueAdmin", "WorkerAdmin", "WorkflowAdmin"]
