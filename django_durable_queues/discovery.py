"""Importing the project's modules, so that what they declare becomes known."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.urls import get_resolver
from django.utils.module_loading import autodiscover_modules


def import_usual() -> None:
    """Import the modules where declarations usually are."""
    # A backend implies its queues when it is made. Django's own check reports a wrong path.
    with suppress(ImproperlyConfigured):
        import_module("django.tasks").task_backends.all()
    _import_from(*apps.app_configs)
    if getattr(settings, "ROOT_URLCONF", None):
        get_resolver().url_patterns  # noqa: B018


@cache
def _import_from(*installed: str) -> None:
    """Once for a set of apps, since looking for a module that an app lacks is slow."""
    autodiscover_modules("workflows", "tasks")


def import_by_name(
    name: str, is_allowed: Callable[[str], object] = apps.get_containing_app_config
) -> None:
    """Import the module that a dotted name points to, by default only inside an installed app."""
    parts = name.split(".")[:-1]
    if all(part.isidentifier() and part != "__main__" for part in parts):
        # The last parts may be classes, not modules.
        for size in range(len(parts), 0, -1):
            module = ".".join(parts[:size])
            if is_allowed(module):
                try:
                    import_module(module)
                except ModuleNotFoundError as error:
                    if not f"{module}.".startswith(f"{error.name}."):
                        raise
