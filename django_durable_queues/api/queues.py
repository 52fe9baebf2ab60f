"""Declaring queues."""

from ..limits import Limits
from ..text import to_name
from . import registry


class WorkflowQueue:
    """A named queue and its limits. Declare it at the top level of a module."""

    def __init__(
        self,
        name: str,
        *,
        concurrency: int | None = None,
        worker_concurrency: int | None = None,
        ordered: bool | None = None,
        halt_on_failure: bool = False,
    ) -> None:
        self.name = to_name(name, "A queue's name")
        try:
            self.limits = Limits(
                concurrency=concurrency,
                worker_concurrency=worker_concurrency,
                ordered=concurrency == 1 if ordered is None else bool(ordered),
                halt_on_failure=bool(halt_on_failure),
            )
        except (TypeError, ValueError) as error:
            raise type(error)(f"Queue {name!r}: {error}") from None
        registry.add_queue(self.name, self.limits)

    def __repr__(self) -> str:
        return f"<WorkflowQueue {self.name!r}: {self.limits}>"


def queue_name(queue: WorkflowQueue | str) -> str:
    if isinstance(queue, WorkflowQueue):
        return queue.name
    if not isinstance(queue, str):
        raise TypeError(f"queue must be a WorkflowQueue or its name, not {queue!r:.80}.")
    return queue
