"""The `django.tasks` backend. A task is a workflow, and its result's id is the workflow's."""

from .backend import DurableBackend

__all__ = ["DurableBackend"]
