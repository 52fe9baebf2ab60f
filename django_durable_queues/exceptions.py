"""The errors that callers can catch."""

from datetime import datetime

from .quantities import Duration, to_moment


class UnknownQueue(LookupError, ValueError):
    """No queue of this name is declared."""


class UnstorableValue(TypeError, ValueError):
    """A value would not come back as it went in, or is past a limit."""


class WorkflowNotFound(LookupError):
    """No workflow has this id."""


class WorkflowCancelled(Exception):
    """The workflow was cancelled, so it has no result."""


class WorkflowFinished(Exception):
    """The workflow has ended, so it can no longer do what was asked."""


class EventNotSet(WorkflowFinished, TimeoutError):
    """The workflow ended without setting the event."""


class Retry(Exception):
    """Raise this in a body or a step to run again later, without using up a retry."""

    def __init__(self, after: Duration | datetime = 0) -> None:
        super().__init__(after)
        self.after = to_moment(after, "Retry's after")

    def __str__(self) -> str:
        return "The body asked to run again later."


class ReplayDiverged(Exception):
    """A replay made other calls than the history records."""


class TooManyCheckpoints(Exception):
    """The workflow reached the limit on its checkpoints."""


class _Described(Exception):
    def __init__(self, error_type: str, message: str, traceback: str) -> None:
        self.args = (error_type, message, traceback)
        self.error_type = error_type
        self.message = message
        self.traceback = traceback

    def __str__(self) -> str:
        return f"{self.error_type}: {self.message}"


class WorkflowFailed(_Described):
    """The workflow failed. `error_type`, `message` and `traceback` describe its last error."""


class StepFailed(_Described):
    """A step raised an error that cannot be rebuilt. The attributes are as in WorkflowFailed."""
