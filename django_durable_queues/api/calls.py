"""Prepared calls, and enqueueing them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from .. import arguments, carriers
from ..durable.fingerprint import fingerprint
from ..durable.operation import on_behalf
from ..durable.run import scope
from ..durable.steps import once
from ..signals import workflow_enqueued
from ..store import db
from ..store.enqueue import insert
from ..store.waits import watch
from . import registry
from .handles import Handle
from .sharing import to_async

if TYPE_CHECKING:
    from .workflows import Workflow

R = TypeVar("R")


@dataclass(slots=True)
class Call(Generic[R]):
    """A workflow with its options, and arguments that are already checked and encoded."""

    workflow: "Workflow[..., R]"
    arguments: str


def enqueue_many(calls: Iterable[Call[R]]) -> list[Handle[R]]:
    """Enqueue all of the calls, in order, or none of them."""
    calls = list(calls)
    for call in calls:
        if not isinstance(call, Call):
            raise TypeError(
                f"enqueue_many() takes what workflow.prepare() returns, not {call!r:.80}."
            )
    if not calls:
        return []

    def digest() -> str:
        return fingerprint([arguments.decode(call.arguments) for call in calls])

    names = [f"{registry.ENQUEUE}{name}" for name in calls[0].workflow.names]
    added = once(names, digest, lambda: _insert(calls))
    here = scope.get()
    if here and not here.replaying and (matched := {id for id, new in added if not new}):
        # This locks the matches, which their workers and other callers would have to wait for.
        db.after_commit(lambda: watch(here.run.id, matched))
    return [Handle(id, created) for id, created in added]


def _insert(calls: list[Call[R]]) -> list[tuple[str, bool]]:
    """Return each call's workflow id, and whether that workflow is new."""
    here = scope.get()
    options = [call.workflow.columns for call in calls]
    shared = {"parent_id": here.run.id, "relation": "child"} if here else {}
    if context := carriers.capture():
        shared["context"] = context
    if shared:
        options = [each | shared for each in options]
    write = partial(insert, options, [call.arguments for call in calls])
    added = on_behalf(here.run, write) if here else write()
    if workflow_enqueued.receivers:
        created = {id: call for (id, new), call in zip(added, calls, strict=True) if new}
        db.after_commit(lambda: _announce(created))
    return added


async def aenqueue_many(calls: Iterable[Call[R]]) -> list[Handle[R]]:
    return await to_async(enqueue_many)(calls)


def _announce(created: dict[str, Call[R]]) -> None:
    for id, call in created.items():
        workflow = call.workflow
        workflow_enqueued.send_robust(
            workflow.declared, handle=Handle(id, True), queue=workflow.queue
        )
