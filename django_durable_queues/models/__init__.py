from .failure import Failure
from .messages import Event, Message, StreamItem
from .queue import Queue
from .request import Request
from .sample import Sample
from .schedule import Schedule
from .start import Start
from .step import Step
from .ticket import Ticket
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
    "Sample",
    "Schedule",
    "Start",
    "State",
    "Step",
    "StreamItem",
    "Ticket",
    "Wait",
    "Worker",
    "WorkflowStatus",
]
