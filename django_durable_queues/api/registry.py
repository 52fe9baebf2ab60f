"""The queues and workflows that this process's code declares."""

import inspect
from collections.abc import Callable, Collection
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.urls import get_resolver
from django.utils.module_loading import autodiscover_modules

from ..exceptions import UnknownQueue
from ..limits import Limits
from ..text import suggest

if TYPE_CHECKING:
    from ..store.schedules import Definition
    from .steps import StepFunction
    from .workflows import Workflow

DEFAULT = "default"
# The package's own checkpoints have names that start with "@". This one goes on with a workflow's.
ENQUEUE = "@enqueue "

queues: dict[str, Limits] = {DEFAULT: Limits()}
# By name and by each alias.
workflows: dict[str, "Workflow[..., Any]"] = {}
steps: dict[str, "StepFunction[..., Any]"] = {}
# By name: the workflow's name, and what gives the definition.
schedules: dict[str, tuple[str, Callable[[], "Definition"]]] = {}

_declared: set[str] = set()


class Named(Protocol):
    @property
    def function(self) -> Callable[..., Any]: ...


N = TypeVar("N", bound=Named)


def dotted_path(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"


def add_queue(name: str, limits: Limits) -> None:
    if name in _declared and queues[name] != limits:
        raise ImproperlyConfigured(
            f"Queue {name!r} is declared twice: with {queues[name]}, and with {limits}. "
            "Declare it once and import it from there."
        )
    _declared.add(name)
    queues[name] = limits


def add(table: dict[str, N], kind: str, names: Collection[str], new: N) -> None:
    """Register a function under each name. The same definition may come again, as in a reload."""
    for name in names:
        if name in table and _origin(table[name]) != _origin(new):
            raise ImproperlyConfigured(
                f"Two {kind}s have the name {name!r}: {_origin(table[name])} and {_origin(new)}. "
                "Rename one, or give it another name=."
            )
    table.update(dict.fromkeys(names, new))


def _origin(named: Named) -> str:
    line = inspect.unwrap(named.function).__code__.co_firstlineno
    return f"{dotted_path(named.function)} (line {line})"


def get_limits(name: str) -> Limits:
    if name not in queues:
        discover()
    if name not in queues:
        raise UnknownQueue(f"No queue named {name!r} is declared. {suggest(name, queues)}")
    return queues[name]


def has_checkpoint_name(name: str) -> bool:
    if name.startswith("@") and not name.startswith(ENQUEUE):
        return True
    table = workflows if name.startswith(ENQUEUE) else steps
    if (name := name.removeprefix(ENQUEUE)) not in table:
        discover_name(name)
    return name in table


def discover() -> None:
    """Import the modules where declarations usually are."""
    autodiscover_modules("workflows", "tasks")
    if getattr(settings, "ROOT_URLCONF", None):
        get_resolver().url_patterns  # noqa: B018


def discover_name(name: str) -> None:
    """Import the module that a dotted name points to, if that is inside an installed app."""
    parts = name.split(".")[:-1]
    if all(part.isidentifier() and part != "__main__" for part in parts):
        # The last parts may be classes, not modules.
        for size in range(len(parts), 0, -1):
            module = ".".join(parts[:size])
            if apps.get_containing_app_config(module):
                try:
                    import_module(module)
                except ModuleNotFoundError as error:
                    if not f"{module}.".startswith(f"{error.name}."):
                        raise
