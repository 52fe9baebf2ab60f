"""The `django.tasks` backend. A task is a workflow, and its result's id is the workflow's."""

try:
    import django.tasks  # noqa: F401
except ModuleNotFoundError:
    raise ImportError(
        'DurableBackend needs django.tasks, from Django 6.0. Run: pip install "django>=6.0"'
    ) from None

from .backend import DurableBackend

__all__ = ["DurableBackend"]
