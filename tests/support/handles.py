import pytest

from django_durable_queues import WorkflowFailed
from tests.support.journal import until


def waiting(handle):
    until(lambda: handle.status() == "waiting")
    return handle


def failure(handle):
    with pytest.raises(WorkflowFailed) as caught:
        handle.result(30)
    return caught.value
