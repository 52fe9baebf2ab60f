"""Declaring workflows whose code is in this project."""

from collections.abc import Callable, Coroutine, Iterable
from functools import partial, update_wrapper
from typing import Any, Protocol, Unpack, overload

from asgiref.sync import iscoroutinefunction

from ..quantities import Duration, to_count, to_time_limit
from ..store.finish import HOOK_OPTIONS, ID_PLACEHOLDER
from . import registry
from .functions import CommonOptions, names_of
from .queues import WorkflowQueue
from .retries import Backoff, Retries, RetryOn
from .workflows import Call, Workflow, checked

type Hook = Workflow[[str], Any]


class LocalWorkflow(Workflow[..., Any]):
    """A function that workers can run."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        queue: WorkflowQueue | str = registry.DEFAULT,
        name: str | None = None,
        aliases: Iterable[str] = (),
        retries: int = 0,
        backoff: Duration | Backoff = Backoff(),  # noqa: B008
        retry_on: RetryOn = Exception,
        max_recoveries: int = 10,
        timeout: Duration | None = None,
        on_failure: Hook | None = None,
        on_cancel: Hook | None = None,
    ) -> None:
        names = names_of(function, "workflow", name, aliases)
        # First, since it copies the attributes of a function that may itself be a workflow.
        update_wrapper(self, function)
        super().__init__(names, function, queue)
        self.is_async = iscoroutinefunction(function)
        self.retries = Retries(retries, backoff, retry_on)
        self.max_recoveries = to_count(max_recoveries, "max_recoveries", 0)
        self.timeout = to_time_limit(timeout)
        hooks = {"failed": on_failure, "cancelled": on_cancel}
        # Checked against the signature now, since nobody will be there to be told later.
        self.hooks = {state: _hook_call(hook) for state, hook in hooks.items() if hook}
        registry.add(registry.workflows, "workflow", self)


def _hook_call(hook: Hook) -> Call[Any]:
    if extra := checked(hook).options.keys() - HOOK_OPTIONS:
        raise ValueError(f"A hook takes only {', '.join(HOOK_OPTIONS)}, not {', '.join(extra)}.")
    return hook.prepare(ID_PLACEHOLDER)


class Options(CommonOptions, total=False):
    queue: WorkflowQueue | str
    max_recoveries: int
    on_failure: Hook
    on_cancel: Hook


class Decorator(Protocol):
    @overload
    def __call__[**P, R](
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> Workflow[P, R]: ...
    @overload
    def __call__[**P, R](self, function: Callable[P, R], /) -> Workflow[P, R]: ...


@overload
def workflow[**P, R](function: Callable[P, Coroutine[Any, Any, R]], /) -> Workflow[P, R]: ...
@overload
def workflow[**P, R](function: Callable[P, R], /) -> Workflow[P, R]: ...
@overload
def workflow(**options: Unpack[Options]) -> Decorator: ...
def workflow(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Declare a `def` or `async def` as a workflow."""
    declare = partial(LocalWorkflow, **options)
    return declare if function is None else declare(function)
