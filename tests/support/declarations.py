"""Declaring queues and workflows for one test only."""

from contextlib import contextmanager
from unittest.mock import patch

from django_durable_queues.api import registry


@contextmanager
def temporary_declarations():
    # First, since a module that is imported inside the block would not declare anything again.
    registry.discover()
    with (
        patch.dict(registry.queues),
        patch.dict(registry.workflows),
        patch.object(registry, "_declared", set(registry._declared)),
    ):
        yield
