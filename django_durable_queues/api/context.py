"""What a body can learn about its own execution."""

from contextvars import ContextVar


class Current:
    """The execution that is in progress."""

    id: str
    attempt: int
    # Turns true when the workflow is cancelled. A `def` body checks it and returns.
    cancelled: bool


executing: ContextVar[Current | None] = ContextVar("durable_queues.executing", default=None)


def current() -> Current:
    if execution := executing.get():
        return execution
    raise RuntimeError("current() works only inside a workflow that a worker is running.")
