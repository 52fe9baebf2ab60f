import subprocess
import sys
from contextlib import asynccontextmanager
from contextvars import copy_context
from datetime import timedelta, tzinfo

import pytest
from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone, translation
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from django_durable_queues import carriers, tracing
from django_durable_queues.models import WorkflowStatus
from django_durable_queues.testing import advance, run_until_idle
from tests.app.workflows import carried
from tests.support import journal
from tests.support.fleet import ROOT
from tests.support.handles import failure

CONTEXT = [
    "django_durable_queues.carriers.TimeZone",
    "django_durable_queues.carriers.Language",
    "tests.app.workflows.carried.Tenant",
]
TRACE = "django_durable_queues.tracing.Trace"
ONE_AT_A_TIME = "--threads", 1, "--coroutines", 1


def as_tenant(name, enqueue, zone="Asia/Tokyo"):
    def call():
        carried.tenant.set(name)
        with timezone.override(zone), translation.override("de"):
            return enqueue()

    return copy_context().run(call)


def test_state_reaches_bodies_children_and_hooks_and_never_the_next_body(fleet, settings):
    plain = [carried.sees.using(priority=-1).enqueue(), carried.asees.using(priority=-1).enqueue()]
    settings.DURABLE_QUEUES = {"CONTEXT": CONTEXT}
    handles = [
        as_tenant("a", carried.sees.enqueue),
        as_tenant("a", async_to_sync(carried.asees.aenqueue)),
    ]
    fixed = as_tenant("a", carried.sees.enqueue, timezone.get_fixed_timezone(90))
    parent = as_tenant("a", carried.child_sees_then_fails.enqueue)
    broken = [as_tenant("broken", each.enqueue) for each in (carried.sees, carried.asees)]

    fleet.burst(*ONE_AT_A_TIME, DURABLE_QUEUES_CONTEXT=", ".join(CONTEXT))

    expected = ["Asia/Tokyo", "de", "a", "a"]
    assert [handle.result() for handle in handles] == [expected, expected]
    assert fixed.result()[0] == "+0130"
    assert journal.labels("child") == journal.labels("hook") == [expected]
    assert failure(parent).message == "after the child"
    assert [failure(handle).message for handle in broken] == ["No such tenant."] * 2
    assert [handle.result() for handle in plain] == [["UTC", "en-us", None, None]] * 2


def test_a_worker_that_lacks_the_carrier_does_not_run_the_body_without_it(fleet, settings):
    settings.DURABLE_QUEUES = {"CONTEXT": CONTEXT[2:]}
    handle = as_tenant("a", carried.sees.enqueue)
    fleet.burst()
    assert "carried.Tenant', which this worker's CONTEXT" in failure(handle).message


def test_a_carrier_that_cannot_capture_stops_the_enqueue(db, settings):
    settings.DURABLE_QUEUES = {"CONTEXT": CONTEXT}
    with pytest.raises(LookupError, match="No such tenant"):
        as_tenant("uncapturable", carried.sees.enqueue)
    assert not WorkflowStatus.objects.exists()


def test_a_merged_call_has_the_context_of_the_call_whose_arguments_it_has(db, settings):
    settings.DURABLE_QUEUES = {"CONTEXT": CONTEXT}
    kept = carried.sees.using(dedup_key="kept")
    replaced = carried.sees.using(dedup_key="replaced", debounce=60)
    handles = [as_tenant(name, each.enqueue) for each in (kept, replaced) for name in "ab"]
    advance(60)
    run_until_idle()
    assert [handle.result()[2] for handle in handles] == ["a", "a", "b", "b"]


class Seasonal(tzinfo):
    def utcoffset(self, moment):
        return moment and timedelta(hours=1)


def test_a_time_zone_is_stored_by_its_name_or_refused():
    with timezone.override(zone := Seasonal()):
        with pytest.raises(ValueError, match="has no name to store"):
            carriers.TimeZone().capture()
        zone.zone = "Europe/Paris"  # As pytz has it.
        assert carriers.TimeZone().capture() == "Europe/Paris"


class Undecorated(carriers.Language):
    def restore(self, value):
        yield


class AsyncRestore(carriers.Language):
    @asynccontextmanager
    async def restore(self, value):
        yield


class AsyncCapture(carriers.Language):
    async def capture(self):
        return "de"


class Misnamed(carriers.Language):
    name = None


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([f"{__name__}.Undecorated"], "Decorate it with contextlib.contextmanager"),
        ([f"{__name__}.AsyncRestore"], "has an async restore"),
        ([f"{__name__}.AsyncCapture"], "has an async capture"),
        ([f"{__name__}.Misnamed"], "not a string"),
        (["nowhere.Carrier"], "'nowhere.Carrier' cannot be loaded"),
        (["tests.app.workflows.carried.seen"], "lacks capture"),
        (CONTEXT[:1] * 2, "two carriers named 'timezone'"),
        ([carriers.TimeZone], "list of dotted paths"),
    ],
)
def test_a_bad_entry_is_named(settings, paths, message):
    settings.DURABLE_QUEUES = {"CONTEXT": paths}
    with pytest.raises(ImproperlyConfigured, match=message):
        carriers.configured()


def test_the_callers_span_leads_to_the_workflow_and_its_steps(fleet, settings):
    settings.DURABLE_QUEUES = {"CONTEXT": [TRACE]}
    with TracerProvider().get_tracer("test").start_as_current_span("view") as view:
        carried.traced.enqueue()
        carried.atraced.enqueue()

    fleet.burst(DURABLE_QUEUES_CONTEXT=TRACE, TRACED=1)

    spans = {name: ids for name, *ids in journal.labels("span")}
    for name in ("traced", "atraced"):
        trace_id, span_id, parent_id = spans[name]
        assert (trace_id, parent_id) == (view.context.trace_id, view.context.span_id)
        assert spans[f"{name}_step"][::2] == [trace_id, span_id]


def test_a_span_is_an_error_only_if_its_code_failed(db, settings, monkeypatch):
    settings.DURABLE_QUEUES = {"CONTEXT": [TRACE]}
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "tracer", provider.get_tracer("test"))

    def errors(workflow, *args):
        exporter.clear()
        workflow.enqueue(*args)
        run_until_idle(raise_errors=False)
        return [span.status.description for span in exporter.get_finished_spans()]

    assert errors(carried.ends_by, "wait") == [None]
    assert errors(carried.ends_by, "retry") == [None, None]
    assert errors(carried.ends_by, "error") == ["Unprintable"] * 2
    assert errors(carried.ends_by, "exit") == ["SystemExit"] * 2
    assert errors(carried.overruns) == ["Timed out or cancelled."]


def test_tracing_without_its_extra_says_how_to_install_it():
    code = "import sys; sys.modules['opentelemetry'] = None; import django_durable_queues.tracing"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert "pip install '.[opentelemetry]'" in run.stderr
