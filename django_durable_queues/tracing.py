"""OpenTelemetry: a span for each execution and each step, in the trace of whoever enqueued it."""

from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

try:
    from opentelemetry import context, propagate, trace
except ImportError as error:
    raise ImportError(
        "Tracing needs OpenTelemetry. In a clone of django-durable-queues, run: "
        "pip install '.[opentelemetry]'"
    ) from error

from .api.body import running
from .exceptions import Retry

tracer = trace.get_tracer("django_durable_queues")


class Trace:
    name = "trace"

    def capture(self) -> dict[str, str] | None:
        propagate.inject(headers := dict[str, str]())
        return headers or None

    @contextmanager
    def restore(self, headers: dict[str, str] | None) -> Iterator[None]:
        run = running("Trace")
        attributes: dict[str, str | int] = {
            "messaging.system": "django_durable_queues",
            "messaging.operation.type": "process",
            "messaging.destination.name": run.queue,
            "messaging.message.id": run.id,
            "workflow.attempt": run.attempt,
        }
        token = context.attach(propagate.extract(headers or {}))
        try:
            with _span(run.name, kind=trace.SpanKind.CONSUMER, attributes=attributes) as span:
                try:
                    yield
                finally:
                    if run.cancelled:
                        span.set_status(trace.StatusCode.ERROR, "Timed out or cancelled.")
        finally:
            context.detach(token)

    def step(self, name: str) -> AbstractContextManager[object]:
        return _span(name)


@contextmanager
def _span(name: str, **options: Any) -> Iterator[trace.Span]:
    """A wait and a Retry leave by an exception too, and neither is an error."""
    with tracer.start_as_current_span(
        name, record_exception=False, set_status_on_exception=False, **options
    ) as span:
        try:
            yield span
        except CancelledError, Retry:
            raise
        except BaseException as error:
            # It calls str(error), and the failure of that must not replace the error.
            with suppress(Exception):
                span.record_exception(error)
            span.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise
