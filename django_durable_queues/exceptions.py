"""The errors that callers can catch."""


class UnknownQueue(LookupError, ValueError):
    """No queue of this name is declared."""


class UnstorableValue(TypeError, ValueError):
    """A value would not come back as it went in, or is past a limit."""


class WorkflowNotFound(LookupError):
    """No workflow has this id."""


class WorkflowCancelled(Exception):
    """The workflow was cancelled, so it has no result."""


class WorkflowFailed(Exception):
    """The workflow failed. The attributes describe its last error."""

    def __init__(self, error_type: str, message: str, traceback: str) -> None:
        super().__init__(error_type, message, traceback)
        self.error_type = error_type
        self.message = message
        self.traceback = traceback

    def __str__(self) -> str:
        return f"{self.error_type}: {self.message}"
