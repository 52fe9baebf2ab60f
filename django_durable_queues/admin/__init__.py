"""The admin's pages. They show what the store reads, and act only through its transitions."""

from .queues import QueueAdmin
from .schedules import ScheduleAdmin
from .workers import WorkerAdmin
from .workflows import WorkflowAdmin

__all__ = ["QueueAdmin", "ScheduleAdmin", "WorkerAdmin", "WorkflowAdmin"]
