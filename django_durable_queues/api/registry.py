"""The queues and workflows that this process's code declares."""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.urls import get_resolver
from django.utils.module_loading import autodiscover_modules

from .. import values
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

# The names of workflows whose code is in another service.
remotes: set[str] = set()
# Queues that exist without limits unless a WorkflowQueue declares them: those of django.tasks.
implied: set[str] = set()
# Each is given a name that is still unknown once its module is imported, and may register it.
finders: list[Callable[[str], object]] = []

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
    if name.removeprefix(ENQUEUE) in remotes:
        return True
    table = workflows if name.startswith(ENQUEUE) else steps
    if (name := name.removeprefix(ENQUEUE)) not in table:
        discover_name(name)
    return name in table


def discover() -> None:
    """Import the modules where declarations usually are."""
    if find_spec("django.tasks"):
        # A backend implies its queues when it is made. Django's own check reports a wrong path.
        with suppress(ImproperlyConfigured):
            import_module("django.tasks").task_backends.all()
    autodiscover_modules("workflows", "tasks")
    if getattr(settings, "ROOT_URLCONF", None):
        get_resolver().url_patterns  # noqa: B018
    _add_implied()


def _add_implied() -> None:
    """Only after imports, so that nothing takes a queue for unlimited before it is declared."""
    for name in implied - queues.keys():
        queues[name] = Limits()


def discover_name(name: str) -> None:
    """Import the module that a dotted name points to, if that is inside an installed app."""
    import_by_name(name, apps.get_containing_app_config)
    if name not in workflows:
        for find in finders:
            find(name)
    _add_implied()


def import_by_name(name: str, is_allowed: Callable[[str], object]) -> None:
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


def _discover_type(tag: str) -> None:
    discover()
    if tag not in values.LOADERS:
        discover_name(tag)


values.finders.append(_discover_type)
