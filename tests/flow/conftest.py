from itertools import count

import pytest

from django_durable_queues import WorkflowQueue
from tests.support.declarations import temporary_declarations


@pytest.fixture
def declare():
    """Declare a queue for this test only. The first is named "q"."""
    names = (f"q{number or ''}" for number in count())
    with temporary_declarations():
        yield lambda **limits: WorkflowQueue(next(names), **limits)
