"""Signals. The sender is the workflow, and a receiver that raises changes no outcome."""

from django.dispatch import Signal

# handle, queue. Sent in the enqueuing process, once the enqueue has committed.
workflow_enqueued = Signal()

# handle, queue, attempt. Sent in the worker, just before the body runs.
workflow_started = Signal()

# handle, queue, attempt, state, error. Sent in the worker, once an attempt's outcome is stored.
workflow_finished = Signal()
