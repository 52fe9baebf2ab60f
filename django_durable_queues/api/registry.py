"""What this process's code declares. The admin imports this at start-up, so it imports little."""

import inspect
from collections.abc import Callable
from typing import Any, Protocol

from django.core.exceptions import ImproperlyConfigured

from .. import discovery
from ..exceptions import UnknownQueue
from ..limits import Limits
from ..store.schedules import Definition
from ..text import suggest
from .functions import dotted_path
from .retries import Retries

DEFAULT = "default"
# The package's own checkpoints have names that start with "@". This one goes on with a workflow's.
ENQUEUE = "@enqueue "


class Named(Protocol):
    names: list[str]
    function: Callable[..., Any]


class Runnable(Named, Protocol):
    """What a worker needs to know of a workflow."""

    name: str
    is_async: bool
    retries: Retries
    timeout: float | None
    max_recoveries: int

    @property
    def queue(self) -> str: ...


queues: dict[str, Limits] = {DEFAULT: Limits()}
# By name and by each alias.
workflows: dict[str, Runnable] = {}
steps: dict[str, Named] = {}
# By name: the workflow's name, and what gives the definition.
schedules: dict[str, tuple[str, Callable[[], Definition]]] = {}
# The names of workflows whose code is in another service.
remotes: set[str] = set()

# Queues that exist without limits unless a WorkflowQueue declares them: those of django.tasks.
implied: set[str] = set()
# Each is given a name that is still unknown once its module is imported, and may register it.
finders: list[Callable[[str], object]] = []

_declared: set[str] = set()


def add_queue(name: str, limits: Limits) -> None:
    if name in _declared and queues[name] != limits:
        raise ImproperlyConfigured(
            f"Queue {name!r} is declared twice: with {queues[name]}, and with {limits}. "
            "Declare it once and import it from there."
        )
    _declared.add(name)
    queues[name] = limits


def add[N: Named](table: dict[str, N], kind: str, new: N) -> None:
    """Register a function under each name. The same definition may come again, as in a reload."""
    for name in new.names:
        if name in table and _origin(table[name]) != _origin(new):
            raise ImproperlyConfigured(
                f"Two {kind}s have the name {name!r}: {_origin(table[name])} and {_origin(new)}. "
                "Rename one, or give it another name=."
            )
    table.update(dict.fromkeys(new.names, new))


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
    """Find what is declared in the usual modules."""
    discovery.import_usual()
    _add_implied()


def discover_name(name: str) -> None:
    """Find what is declared in the module that a dotted name points to."""
    discovery.import_by_name(name)
    if name not in workflows:
        for find in finders:
            find(name)
    _add_implied()


def _add_implied() -> None:
    """Only after imports, so that nothing takes a queue for unlimited before it is declared."""
    for name in implied - queues.keys():
        queues[name] = Limits()
