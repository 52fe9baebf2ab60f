"""Declaring workflows."""

import copy
from collections.abc import Callable, Coroutine, Iterable
from datetime import datetime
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
from uuid import UUID

from asgiref.sync import iscoroutinefunction, sync_to_async

from .. import arguments
from ..quantities import Duration, to_count, to_moment
from ..store.enqueue import NewRow, moment_columns
from ..store.finish import ID_PLACEHOLDER
from ..text import to_key
from . import registry
from .calls import Call, enqueue_many
from .functions import check_arguments, names_of
from .handles import Handle
from .queues import WorkflowQueue, queue_name
from .retries import Backoff, Retries, RetryOn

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
        on_failure: "Hook | None" = None,
        on_cancel: "Hook | None" = None,
    ) -> None:
        self.names = names = names_of(function, "workflow", name, aliases)
        update_wrapper(self, function)
        self.function: Callable[..., Any] = function
        self.is_async = iscoroutinefunction(function)
        self.name = names[0]
        self.queue = queue_name(queue)
        self.retries = Retries.of(retries, backoff, retry_on)
        self.max_recoveries = to_count(max_recoveries, "max_recoveries", 0)
        self.options: NewRow = {}
        hooks = {"failed": on_failure, "cancelled": on_cancel}
        # Checked against the signature now, since nobody will be there to be told later.
        self.hooks = {
            state: _checked(hook).prepare(ID_PLACEHOLDER) for state, hook in hooks.items() if hook
        }
        # The workflow that `using` made this one from. It is the sender of signals.
        self.declared = self
        registry.add(registry.workflows, "workflow", names, cast("Workflow[..., Any]", self))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<Workflow {self.name}>"

    def using(
        self,
        *,
        queue: WorkflowQueue | str | None = None,
        priority: int | None = None,
        run_after: Duration | datetime | None = None,
        idempotency_key: str | int | UUID | None = None,
    ) -> Self:
        """A copy that enqueues with these options."""
        changed = copy.copy(self)
        changed.__dict__.pop("columns", None)
        changed.options = options = dict(self.options)
        if queue is not None:
            changed.queue = queue_name(queue)
        if priority is not None:
            options["priority"] = to_count(priority, "priority", -100, 100)
        if run_after is not None:
            options |= moment_columns("run", to_moment(run_after, "run_after"))
        if idempotency_key is not None:
            options["idempotency_key"] = to_key(idempotency_key, "idempotency_key")
        return changed

    @cached_property
    def columns(self) -> NewRow:
        """What every call shares. The queue is checked here, as it may be declared later."""
        registry.get_limits(self.queue)
        columns = {"name": self.name, "queue": self.queue, **self.options}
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
        return await sync_to_async(self.enqueue)(*args, **kwargs)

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
        return await sync_to_async(self.enqueue_many)(calls)


Hook: TypeAlias = Workflow[[str], Any]


class Options(TypedDict, total=False):
    queue: WorkflowQueue | str
    name: str
    aliases: Iterable[str]
    retries: int
    backoff: Duration | Backoff
    retry_on: RetryOn
    max_recoveries: int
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


def enqueue(workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
    return _checked(workflow).enqueue(*args, **kwargs)


async def aenqueue(workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
    return await _checked(workflow).aenqueue(*args, **kwargs)
