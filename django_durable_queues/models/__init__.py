from .failure import Failure
from .messages import Event, Message, StreamItem
from .queue import Queue
from .request import Request
from .step import Step
from .wait import Wait
from .worker import Worker
from .workflow import ENDED, State, WorkflowStatus

__all__ = [
    "ENDED",
    "Event",
    "Failure",
    "Message",
    "Queue",
    "Request",
    "State",
    "Step",
    "StreamItem",
    "Wait",
    "Worker",
    "WorkflowStatus",
]
