"""Enqueueing workflows whose code is in another service on the same database."""

from collections.abc import Callable, Coroutine
from typing import Any, NoReturn, overload

from ..text import to_name
from . import registry
from .queues import WorkflowQueue
from .workflows import Workflow


def _anything(*args: Any, **kwargs: Any) -> Any: ...


class RemoteWorkflow[**P, R](Workflow[P, R]):
    """It is not among the registry's workflows, so no worker here claims it."""

    def __init__(self, name: str, queue: WorkflowQueue | str, signature: Callable[P, Any]) -> None:
        if not callable(signature):
            raise TypeError(f"signature must be a function, not {signature!r:.80}.")
        super().__init__([to_name(name, "A workflow's name")], signature, queue)
        to_name(self.queue, "A queue's name")
        registry.remotes.add(self.name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self.name} is remote, so it can only be enqueued.")

    def __repr__(self) -> str:
        return f"<Remote workflow {self.name}>"

    def is_partitioned(self) -> bool:
        """Only the other service need declare the queue. The caller then knows if it has keys."""
        if to_name(self.queue, "A queue's name") in registry.queues:
            return super().is_partitioned()
        return "partition_key" in self.options


@overload
def remote(name: str, queue: WorkflowQueue | str = ...) -> Workflow[..., Any]: ...
@overload
def remote[**P, R](
    name: str, queue: WorkflowQueue | str = ..., *, signature: Callable[P, Coroutine[Any, Any, R]]
) -> Workflow[P, R]: ...
@overload
def remote[**P, R](
    name: str, queue: WorkflowQueue | str = ..., *, signature: Callable[P, R]
) -> Workflow[P, R]: ...
def remote(
    name: str,
    queue: WorkflowQueue | str = registry.DEFAULT,
    *,
    signature: Callable[..., Any] = _anything,
) -> Workflow[..., Any]:
    """A workflow by its name. Arguments are checked against `signature`, which is never called."""
    return RemoteWorkflow(name, queue, signature)
