from .failure import Failure
from .queue import Queue
from .request import Request
from .worker import Worker
from .workflow import ENDED, State, WorkflowStatus

__all__ = ["ENDED", "Failure", "Queue", "Request", "State", "Worker", "WorkflowStatus"]
