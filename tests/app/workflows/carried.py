import asyncio
import os
import threading
from contextlib import contextmanager
from contextvars import ContextVar

from asgiref.sync import sync_to_async
from django.utils import timezone, translation

from django_durable_queues import Retry, sleep, step, workflow
from tests.app.models import Note
from tests.support import journal

tenant = ContextVar("tenant", default=None)
on_thread = threading.local()


class Tenant:
    """Uses the ORM and a thread-local, as carriers of a database schema do."""

    def capture(self):
        if tenant.get() == "uncapturable":
            raise LookupError("No such tenant.")
        return tenant.get()

    @contextmanager
    def restore(self, value):
        if value == "broken":
            raise LookupError("No such tenant.")
        Note.objects.count()
        token, on_thread.tenant = tenant.set(value), value
        try:
            yield
        except ValueError:
            pass  # A carrier must not be able to hide the body's error.
        finally:
            tenant.reset(token)
            del on_thread.tenant


def seen():
    state = timezone.get_current_timezone_name(), translation.get_language(), tenant.get()
    return [*state, getattr(on_thread, "tenant", "unset")]


@workflow
def sees():
    return seen()


@workflow
async def asees():
    return [*seen()[:3], (await sync_to_async(seen)())[3]]


@workflow
def hook_sees(id):
    journal.write("hook", seen())


@workflow(on_failure=hook_sees)
def child_sees_then_fails():
    journal.write("child", sees.enqueue().result())
    raise ValueError("after the child")


@step
def traced_step():
    return 1


@step
async def atraced_step():
    return 1


@workflow
def traced():
    return traced_step()


@workflow
async def atraced():
    return await atraced_step()


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@step
def ends(how):
    raise {"retry": Retry(60), "error": Unprintable(), "exit": SystemExit()}[how]


@workflow
def ends_by(how):
    sleep(60) if how == "wait" else ends(how)


@workflow(timeout=0.05)
async def overruns():
    await asyncio.Event().wait()


if os.environ.get("TRACED"):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

    class ToJournal(SpanProcessor):
        def on_end(self, span):
            ids = span.context.trace_id, span.context.span_id, span.parent.span_id
            journal.write("span", [span.name.rpartition(".")[2], *ids])

    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(ToJournal())
