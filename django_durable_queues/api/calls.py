"""Prepared calls, and enqueueing them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from asgiref.sync import sync_to_async

from ..signals import workflow_enqueued
from ..store import db
from ..store.enqueue import insert, new_ids
from .handles import Handle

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
    ids = new_ids(len(calls))
    matches = insert(
        [
            {**call.workflow.columns, "id": id, "arguments": call.arguments}
            for id, call in zip(ids, calls, strict=True)
        ]
    )
    handles: list[Handle[R]] = [Handle(matches.get(id, id), id not in matches) for id in ids]
    if workflow_enqueued.receivers:
        db.after_commit(lambda: _announce(calls, handles))
    return handles


async def aenqueue_many(calls: Iterable[Call[R]]) -> list[Handle[R]]:
    return await sync_to_async(enqueue_many)(calls)


def _announce(calls: list[Call[R]], handles: list[Handle[R]]) -> None:
    for call, handle in zip(calls, handles, strict=True):
        if handle.created:
            workflow = call.workflow
            workflow_enqueued.send_robust(workflow.declared, handle=handle, queue=workflow.queue)
