"""One workflow for each kind of limit."""

from django_durable_queues import WorkflowQueue, workflow
from testproject.shop.runs import work

heavy = WorkflowQueue("heavy_tasks", worker_concurrency=5)
limited = WorkflowQueue("limited_tasks", concurrency=10)
serial = WorkflowQueue("sequential_queue", concurrency=1)


@workflow(queue=heavy)
def render_report(number: int) -> None:
    """Needs much memory, so each process runs at most 5."""
    work(f"report {number}", seconds=0.6, queue=heavy.name)


@workflow(queue=limited)
def call_supplier(number: int) -> None:
    """The supplier allows 10 calls at once, wherever they come from."""
    work(f"supplier call {number}", seconds=0.4, queue=limited.name)


@workflow(queue=serial)
def process_event(event: str) -> None:
    """Each event builds on the one before, so they run one at a time and in order."""
    work(event, seconds=0.1, queue=serial.name)
