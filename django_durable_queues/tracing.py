"""OpenTelemetry: a span for each execution and each step, in the trace of whoever enqueued it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

try:
    from opentelemetry import context, propagate, trace
except ImportError as error:
    raise ImportError(
        "Tracing needs OpenTelemetry. In a clone of django-durable-queues, run: "
        "pip install '.[opentelemetry]'"
    ) from error

from .api.context import running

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
            with tracer.start_as_current_span(
                run.name, kind=trace.SpanKind.CONSUMER, attributes=attributes
            ):
                yield
        finally:
            context.detach(token)

    def step(self, name: str) -> AbstractContextManager[object]:
        return tracer.start_as_current_span(name)
