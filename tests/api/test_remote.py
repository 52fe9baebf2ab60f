import pytest

import django_durable_queues as dq
from django_durable_queues import remote
from django_durable_queues.api import registry
from django_durable_queues.testing import advance, enqueued, run_until_idle
from tests.app.workflows.inline import mark
from tests.support.declarations import temporary_declarations


@pytest.fixture(autouse=True)
def _declarations(db):
    with temporary_declarations():
        yield


def resize(path, width=100):
    return f"{path}@{width}"


def orders():
    handle = remote("media.resize", queue="media").enqueue("a.png")
    dq.sleep(60)
    return mark(handle.id)


def test_it_waits_for_the_service_that_has_the_code_and_the_queue():
    there = remote("media.resize", queue="media")
    handle = there.using(priority=3, idempotency_key="k").enqueue("a.png", width=5)
    (other,) = there.enqueue_many([("b.png",)])
    assert run_until_idle() == 0
    assert [call.priority for call in enqueued(there)] == [3, 0]
    assert "media.resize" not in registry.workflows
    assert "media" not in registry.queues

    dq.workflow(name="media.resize", queue=dq.WorkflowQueue("media"))(resize)
    run_until_idle()
    assert (handle.result(), other.result()) == ("a.png@5", "b.png@100")


def test_it_takes_a_key_for_a_queue_that_only_the_other_service_declares():
    handle = remote("media.resize", "media").using(partition_key="tenant").enqueue("a.png")
    dq.workflow(name="media.resize", queue=dq.WorkflowQueue("media", partition_concurrency=1))(
        resize
    )
    run_until_idle()
    assert handle.status() == "succeeded"
    with pytest.raises(ValueError, match="needs a partition_key"):
        remote("media.resize", "media").enqueue("a.png")


def test_a_body_that_enqueued_one_replays():
    handle = dq.workflow(orders).enqueue()
    run_until_idle()
    advance(60)
    run_until_idle()
    assert [call.id for call in enqueued("media.resize")] == [handle.result()]


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="unexpected keyword argument 'hight'"):
        remote("media.resize", signature=resize).enqueue("a.png", hight=1)
    with pytest.raises(dq.UnstorableValue):
        remote("media.resize").enqueue(object())
    with pytest.raises(TypeError, match="can only be enqueued"):
        remote("media.resize")("a.png")
    with pytest.raises(TypeError, match="name must be a string"):
        remote(resize)
    with pytest.raises(ValueError, match="A queue's name"):
        remote("media.resize", queue="")
