"""Enqueueing: from a workflow and its arguments to the store, and back with a handle."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import starmap
from typing import Any, Self, Unpack

from .. import arguments, carriers
from ..durable.fingerprint import fingerprint
from ..durable.operation import on_behalf
from ..durable.run import Scope, scope
from ..durable.steps import once
from ..signals import workflow_enqueued
from ..store import db
from ..store.enqueue import Options, insert
from ..store.waits import watch
from . import registry
from .functions import check_arguments
from .handles import Handle
from .options import Using, read, settle
from .queues import WorkflowQueue, queue_name
from .sharing import replayed

# What a script's module is called, in its own process and in those of multiprocessing.
SCRIPTS = ("__main__.", "__mp_main__.")


@dataclass(slots=True)
class Call[R]:
    """A workflow with its options, and arguments that are already checked and encoded."""

    workflow: Workflow[..., R]
    arguments: str


class Workflow[**P, R]:
    """What `@workflow` and `remote` return. Calling it just calls the function."""

    def __init__(
        self, names: list[str], function: Callable[..., Any], queue: WorkflowQueue | str
    ) -> None:
        self.names = names
        self.name = names[0]
        self.function = function
        self.options: Options = {"queue": queue_name(queue)}
        # What is enqueued when it ends in each state.
        self.hooks: dict[str, Call[Any]] = {}
        self.schedule_count = 0
        # The workflow that `using` made this one from. It is the sender of signals.
        self.declared = self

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

    def is_partitioned(self) -> bool:
        return registry.get_limits(self.queue).partitioned

    @cached_property
    def columns(self) -> Options:
        """What every call shares. The queue is checked here, as it may be declared later."""
        if self.name.startswith(SCRIPTS):
            raise ValueError(
                f"{self.name} is defined in a script, so no worker can know it by that name. "
                "Move it to an app's workflows module, or give it the name= that workers know."
            )
        columns = {"name": self.name, **settle(self.options, self.is_partitioned())}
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
        return await replayed(self.enqueue, *args, **kwargs)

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
        return await replayed(self.enqueue_many, calls)


def checked[**P, R](workflow: Workflow[P, R]) -> Workflow[P, R]:
    if not isinstance(workflow, Workflow):
        raise TypeError(f"{workflow!r:.80} is not a workflow. Decorate it with @workflow.")
    return workflow


def enqueue[**P, R](workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
    return checked(workflow).enqueue(*args, **kwargs)


async def aenqueue[**P, R](
    workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs
) -> Handle[R]:
    return await checked(workflow).aenqueue(*args, **kwargs)


def enqueue_many[R](calls: Iterable[Call[R]]) -> list[Handle[R]]:
    """Enqueue all of the calls, in order, or none of them."""
    calls = list(calls)
    for call in calls:
        if not isinstance(call, Call):
            raise TypeError(
                f"enqueue_many() takes what workflow.prepare() returns, not {call!r:.80}."
            )
    if not calls:
        return []
    here = scope.get()
    added = _insert_from(here, calls) if here else _insert(calls, {})
    return list(starmap(Handle, added))


async def aenqueue_many[R](calls: Iterable[Call[R]]) -> list[Handle[R]]:
    return await replayed(enqueue_many, calls)


def _insert_from[R](here: Scope, calls: list[Call[R]]) -> list[tuple[str, bool]]:
    """Add children, once however often the body is replayed, and only under its claim."""

    def digest() -> str:
        return fingerprint([arguments.decode(call.arguments) for call in calls])

    names = [f"{registry.ENQUEUE}{name}" for name in calls[0].workflow.names]
    write = partial(_insert, calls, {"parent_id": here.run.id, "relation": "child"})
    added = once(names, digest, partial(on_behalf, here.run, write))
    if not here.replaying and (matched := {id for id, new in added if not new}):
        # This locks the matches, which their workers and other callers would have to wait for.
        db.after_commit(lambda: watch(here.run.id, matched))
    return added


def _insert[R](calls: list[Call[R]], shared: Options) -> list[tuple[str, bool]]:
    """Return each call's workflow id, and whether that workflow is new."""
    options = [call.workflow.columns for call in calls]
    if context := carriers.capture():
        shared = shared | {"context": context}
    if shared:
        options = [each | shared for each in options]
    added = insert(options, [call.arguments for call in calls])
    if workflow_enqueued.receivers:
        created = {id: call for (id, new), call in zip(added, calls, strict=True) if new}
        db.after_commit(lambda: _announce(created))
    return added


def _announce[R](created: dict[str, Call[R]]) -> None:
    for id, call in created.items():
        workflow = call.workflow
        workflow_enqueued.send_robust(
            workflow.declared, handle=Handle(id, True), queue=workflow.queue
        )
