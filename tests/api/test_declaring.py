"""Declaring queues and workflows."""

import asyncio
import inspect
from datetime import timedelta
from functools import partial

import pytest
from django.core.exceptions import ImproperlyConfigured

import django_durable_queues
from django_durable_queues import Backoff, WorkflowQueue, current, step, workflow
from django_durable_queues.models import WorkflowStatus
from tests.app.workflows.basic import aecho, echo
from tests.support.declarations import temporary_declarations


def add(a, b=1):
    """Add two numbers."""
    return a + b


def annotated(order: OnlyForTypeCheckers):  # noqa: F821
    return order


def other():
    pass


def generator():
    yield


async def async_generator():
    yield


@pytest.fixture(autouse=True)
def _declarations():
    with temporary_declarations():
        yield


def test_every_public_name_can_be_imported():
    names = django_durable_queues.__all__
    assert [name for name in names if not hasattr(django_durable_queues, name)] == []


def test_calling_a_workflow_just_calls_the_function():
    assert echo(value=print) is print
    assert asyncio.run(aecho(2)) == 2


def test_a_workflow_looks_like_its_function():
    declared = workflow(add)
    assert (declared.name, declared.queue) == ("tests.api.test_declaring.add", "default")
    assert (declared.__name__, declared.__doc__) == ("add", "Add two numbers.")
    assert inspect.signature(declared) == inspect.signature(add)


def test_an_annotation_may_name_what_is_never_imported():
    declared = workflow(annotated)
    declared.prepare(1)
    with pytest.raises(TypeError, match="missing a required argument: 'order'"):
        declared.prepare()
    assert step(annotated)(1) == 1


def test_current_is_refused_outside_a_worker():
    with pytest.raises(RuntimeError, match="only inside a workflow"):
        current()


def test_a_lambda_or_nested_function_is_refused():
    def nested():
        pass

    for function in (nested, lambda: None):
        with pytest.raises(TypeError, match="lambda or a nested function"):
            workflow(function)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (generator, "is a generator"),
        (async_generator, "is a generator"),
        ("a name", "takes keywords only"),
        (partial(add, 1), "decorates a function"),
        (dict, "decorates a function"),
    ],
)
def test_only_a_plain_function_can_be_a_workflow(target, message):
    with pytest.raises(TypeError, match=message):
        workflow(target)


@pytest.mark.parametrize("options", [{"name": "taken"}, {"aliases": ["taken"]}])
def test_two_workflows_cannot_share_a_name(options):
    workflow(name="taken")(add)
    with pytest.raises(ImproperlyConfigured, match=r"'taken': .*\.add \(line.*\.other \(line"):
        workflow(**options)(other)


@pytest.mark.parametrize("module", ["__main__", "__mp_main__"])
def test_a_workflow_in_a_script_is_enqueued_only_under_a_name_of_its_own(db, monkeypatch, module):
    monkeypatch.setattr(add, "__module__", module)
    with pytest.raises(ValueError, match=f"{module}.add is defined in a script"):
        workflow(add).enqueue(1)
    assert not WorkflowStatus.objects.exists()
    assert workflow(name="shop.add")(add).enqueue(1).status() == "enqueued"


def test_a_module_may_be_imported_again():
    assert workflow(add).name == workflow(add).name
    assert WorkflowQueue("q", concurrency=2).limits == WorkflowQueue("q", concurrency=2).limits


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"retries": -1}, ValueError, "retries must be at least 0"),
        ({"retries": True}, TypeError, "retries must be a whole number"),
        ({"retrys": 1}, TypeError, "retrys"),
        ({"max_recoveries": -1}, ValueError, "max_recoveries must be at least 0"),
        ({"backoff": "5s"}, TypeError, "backoff must be seconds or a timedelta"),
        ({"retry_on": [ValueError, int]}, TypeError, "retry_on must be exception classes"),
        ({"queue": 5}, TypeError, "queue must be a WorkflowQueue or its name"),
        ({"name": ""}, ValueError, "name must have 1 to 255 characters"),
        ({"name": "a\nb"}, ValueError, "name must be printable"),
    ],
)
def test_a_bad_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        workflow(**options)(add)


@pytest.mark.parametrize("limit", ["concurrency", "worker_concurrency"])
@pytest.mark.parametrize(
    ("value", "error"), [(0, ValueError), (-1, ValueError), ("5", TypeError), (True, TypeError)]
)
def test_a_limit_is_a_whole_number_of_at_least_1(limit, value, error):
    with pytest.raises(error, match=f"Queue 'q': {limit} must be"):
        WorkflowQueue("q", **{limit: value})


@pytest.mark.parametrize("name", ["", " q", "q\0", "q" * 256])
def test_a_bad_queue_name_is_refused(name):
    with pytest.raises(ValueError, match="A queue's name"):
        WorkflowQueue(name)


def test_only_a_shared_limit_of_1_is_ordered_by_default():
    assert WorkflowQueue("a", concurrency=1).limits.ordered
    assert not WorkflowQueue("b", concurrency=1, ordered=False).limits.ordered
    assert not WorkflowQueue("c", concurrency=2).limits.ordered
    assert not WorkflowQueue("d", worker_concurrency=1).limits.ordered


def test_the_default_queue_may_be_declared_once():
    WorkflowQueue("default", concurrency=2)
    with pytest.raises(ImproperlyConfigured, match=r"twice: with concurrency=2, .*concurrency=3"):
        WorkflowQueue("default", concurrency=3)


def test_backoff_grows_to_its_maximum():
    backoff = Backoff(2, 3, timedelta(minutes=1), 0)
    assert [backoff.delay(n) for n in (0, 1, 2, 4, 10**6)] == pytest.approx([2, 6, 18, 60, 60])


def test_the_default_backoff_doubles_with_up_to_half_taken_off():
    delays = {Backoff().delay(3) for _ in range(100)}
    assert len(delays) > 1
    assert 3.99 < min(delays) <= max(delays) < 8.01


@pytest.mark.parametrize("bad", [{"initial": -1}, {"factor": 0.5}, {"maximum": -1}, {"jitter": 2}])
def test_a_bad_backoff_is_named(bad):
    with pytest.raises(ValueError, match=f"Backoff's {next(iter(bad))}"):
        Backoff(**bad)


@pytest.mark.parametrize(
    "retry_on", [OSError, (KeyError, OSError), lambda error: isinstance(error, OSError)]
)
def test_only_matching_errors_are_retried_and_only_so_often(retry_on):
    retries = workflow(retries=2, backoff=5, retry_on=retry_on)(add).retries
    assert [retries.delay(ConnectionError(), used) for used in range(3)] == [5, 5, None]
    assert retries.delay(ValueError(), 0) is None


def test_nothing_is_retried_by_default():
    assert workflow(add).retries.delay(ValueError(), 0) is None
