"""Declaring workflows."""

from collections.abc import Callable, Coroutine, Iterable
from functools import cached_property, partial, update_wrapper
from typing import (
    Any,
    Generic,
    ParamSpec,
    Protocol,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    cast,
    overload,
)

from asgiref.sync import iscoroutinefunction

from .. import arguments
from ..quantities import Duration, to_count, to_seconds
from ..store.finish import HOOK_OPTIONS, ID_PLACEHOLDER
from . import registry
from .calls import Call, enqueue_many
from .functions import check_arguments, names_of
from .handles import Handle
from .options import Using, read, settle
from .queues import WorkflowQueue, queue_name
from .retries import Backoff, Retries, RetryOn
from .sharing import to_async

P = ParamSpec("P")
R = TypeVar("R")


class Workflow(Generic[P, R]):
    """A function that workers can run. Calling it just calls the function."""

    def __init__(
        self,
        function: Callable[P, Any],
        *,
        queue: WorkflowQueue | str = registry.DEFAULT,
        name: str | None = None,
        aliases: Iterable[str] = (),
        retries: int = 0,
        backoff: Duration | Backoff = Backoff(),  # noqa: B008
        retry_on: RetryOn = Exception,
        max_recoveries: int = 10,
        timeout: Duration | None = None,
        on_failure: "Hook | None" = None,
        on_cancel: "Hook | None" = None,
    ) -> None:
        self.names = names = names_of(function, "workflow", name, aliases)
        update_wrapper(self, function)
        self.function: Callable[..., Any] = function
        self.is_async = iscoroutinefunction(function)
        self.name = names[0]
        self.retries = Retries.of(retries, backoff, retry_on)
        self.max_recoveries = to_count(max_recoveries, "max_recoveries", 0)
        self.timeout = None if timeout is None else to_seconds(timeout, "timeout", 0.001)
        self.options: dict[str, Any] = {"queue": queue_name(queue)}
        self.schedule_count = 0
        hooks = {"failed": on_failure, "cancelled": on_cancel}
        # Checked against the signature now, since nobody will be there to be told later.
        self.hooks = {state: _hook_call(hook) for state, hook in hooks.items() if hook}
        # The workflow that `using` made this one from. It is the sender of signals.
        self.declared = self
        registry.add(registry.workflows, "workflow", names, cast("Workflow[..., Any]", self))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<Workflow {self.name}>"

    def using(self, **options: Unpack[Using]) -> Self:
        """A copy that enqueues with these options."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), options=self.options | read(options))
        vars(changed).pop("columns", None)
        return changed

    @property
    def queue(self) -> str:
        return str(self.options["queue"])

    @cached_property
    def columns(self) -> dict[str, Any]:
        """What every call shares. The queue is checked here, as it may be declared later."""
        columns = {"name": self.name, **settle(self.options)}
        if self.names[1:]:
            columns["aliases"] = self.names[1:]
        if self.hooks:
            columns["hooks"] = {
                state: {**call.workflow.columns, "arguments": call.arguments}
                for state, call in self.hooks.items()
            }
        return columns

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[R]:
        """Check and encode a call for `enqueue_many`."""
        check_arguments(self.function, len(args), tuple(kwargs))
        return Call(self, arguments.encode(args, kwargs))

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        return enqueue_many([self.prepare(*args, **kwargs)])[0]

    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        return await to_async(self.enqueue)(*args, **kwargs)

    def enqueue_many(self, calls: Iterable[tuple[Any, ...]]) -> list[Handle[R]]:
        """Enqueue one call for each tuple of arguments, in order, or none at all."""
        prepare: Callable[..., Call[R]] = self.prepare
        prepared = []
        for index, args in enumerate(calls):
            try:
                if not isinstance(args, tuple | list):
                    raise TypeError(f"Expected a tuple of arguments, such as ({args!r:.40},).")
                prepared.append(prepare(*args))
            except TypeError as error:
                raise type(error)(f"Call {index}: {error}") from None
        return enqueue_many(prepared)

    async def aenqueue_many(self, calls: Iterable[tuple[Any, ...]]) -> list[Handle[R]]:
        return await to_async(self.enqueue_many)(calls)


Hook: TypeAlias = Workflow[[str], Any]


class Options(TypedDict, total=False):
    queue: WorkflowQueue | str
    name: str
    aliases: Iterable[str]
    retries: int
    backoff: Duration | Backoff
    retry_on: RetryOn
    max_recoveries: int
    timeout: Duration | None
    on_failure: Hook
    on_cancel: Hook


class Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> Workflow[P, R]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Workflow[P, R]: ...


@overload
def workflow(function: Callable[P, Coroutine[Any, Any, R]], /) -> Workflow[P, R]: ...
@overload
def workflow(function: Callable[P, R], /) -> Workflow[P, R]: ...
@overload
def workflow(**options: Unpack[Options]) -> Decorator: ...
def workflow(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Declare a `def` or `async def` as a workflow."""
    return partial(Workflow, **options) if function is None else Workflow(function, **options)


def _checked(workflow: Workflow[P, R]) -> Workflow[P, R]:
    if not isinstance(workflow, Workflow):
        raise TypeError(f"{workflow!r:.80} is not a workflow. Decorate it with @workflow.")
    return workflow


def _hook_call(hook: Hook) -> Call[Any]:
    if extra := _checked(hook).options.keys() - HOOK_OPTIONS:
        raise ValueError(f"A hook takes only {', '.join(HOOK_OPTIONS)}, not {', '.join(extra)}.")
    return hook.prepare(ID_PLACEHOLDER)


def enqueue(workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
    return _checked(workflow).enqueue(*args, **kwargs)


async def aenqueue(workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
    return await _checked(workflow).aenqueue(*args, **kwargs)
