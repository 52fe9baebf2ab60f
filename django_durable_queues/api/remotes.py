"""Enqueueing workflows whose code is in another service on the same database."""

from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any, NoReturn, ParamSpec, TypeVar, overload

from ..text import to_name
from . import registry
from .options import settle
from .queues import WorkflowQueue, queue_name
from .workflows import Workflow

P = ParamSpec("P")
R = TypeVar("R")


def _anything(*args: Any, **kwargs: Any) -> Any: ...


class Remote(Workflow[P, R]):
    """The enqueueing half of a workflow. It is not registered, so no worker here claims it."""

    def __init__(self, name: str, queue: WorkflowQueue | str, signature: Callable[P, Any]) -> None:
        if not callable(signature):
            raise TypeError(f"signature must be a function, not {signature!r:.80}.")
        self.name = to_name(name, "A workflow's name")
        self.names = [self.name]
        self.function = signature
        self.options = {"queue": queue_name(queue)}
        self.schedule_count = 0
        self.declared = self
        to_name(self.queue, "A queue's name")
        registry.remotes.add(self.name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self.name} is remote, so it can only be enqueued.")

    def __repr__(self) -> str:
        return f"<Remote workflow {self.name}>"

    @cached_property
    def columns(self) -> dict[str, Any]:
        """Only the other service need declare the queue. The caller then knows if it has keys."""
        declared = to_name(self.queue, "A queue's name") in registry.queues
        partitioned = None if declared else "partition_key" in self.options
        return {"name": self.name, **settle(self.options, partitioned)}


@overload
def remote(name: str, queue: WorkflowQueue | str = ...) -> Workflow[..., Any]: ...
@overload
def remote(
    name: str, queue: WorkflowQueue | str = ..., *, signature: Callable[P, Coroutine[Any, Any, R]]
) -> Workflow[P, R]: ...
@overload
def remote(
    name: str, queue: WorkflowQueue | str = ..., *, signature: Callable[P, R]
) -> Workflow[P, R]: ...
def remote(
    name: str,
    queue: WorkflowQueue | str = registry.DEFAULT,
    *,
    signature: Callable[..., Any] = _anything,
) -> Workflow[..., Any]:
    """A workflow by its name. Arguments are checked against `signature`, which is never called."""
    return Remote(name, queue, signature)
