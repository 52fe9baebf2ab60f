"""Following and controlling one enqueued workflow."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast
from uuid import UUID

from asgiref.sync import sync_to_async

from .. import values
from ..exceptions import WorkflowCancelled, WorkflowFailed, WorkflowNotFound
from ..quantities import Duration
from ..store.cancel import cancel
from ..store.retry import retry
from ..store.status import Ending, endings, state_of
from . import polling

R_co = TypeVar("R_co", covariant=True)


@dataclass(slots=True, unsafe_hash=True)
class Handle(Generic[R_co]):
    id: str
    # False if a key matched an earlier workflow, which this handle then follows.
    created: bool = field(default=False, compare=False)

    def status(self) -> str:
        if state := state_of(self.id):
            return state
        raise self._not_found()

    async def astatus(self) -> str:
        return await sync_to_async(self.status)()

    def result(self, timeout: Duration | None = None) -> R_co:
        """Wait for the workflow to end, then return its result or raise why it has none."""
        return self._unpack(polling.wait(endings, self.id, timeout, f"workflow {self.id}"))

    async def aresult(self, timeout: Duration | None = None) -> R_co:
        what = f"workflow {self.id}"
        return self._unpack(await polling.await_(endings, self.id, timeout, what))

    def cancel(self) -> bool:
        """Cancel the workflow. False if it has ended already."""
        return self._changed(cancel([self.id]))

    async def acancel(self) -> bool:
        return await sync_to_async(self.cancel)()

    def retry(self) -> bool:
        """Run a failed or cancelled workflow again. False if it is in any other state."""
        return self._changed(retry([self.id]))

    async def aretry(self) -> bool:
        return await sync_to_async(self.retry)()

    def _changed(self, count: int) -> bool:
        if not count:
            self.status()  # Raises if there is no such workflow.
        return bool(count)

    def _unpack(self, ending: Ending) -> R_co:
        if ending.result is not None:
            return cast(R_co, values.decode(ending.result))
        if ending.state == "cancelled":
            raise WorkflowCancelled(f"Workflow {self.id} was cancelled.")
        raise WorkflowFailed(*ending.error) if ending.error else self._not_found()

    def _not_found(self) -> WorkflowNotFound:
        return WorkflowNotFound(
            f"No workflow has the id {self.id}. Its enqueue may be uncommitted or rolled back, "
            "or it may have been pruned."
        )


def parse_id(id: str | UUID) -> str:
    try:
        return str(UUID(str(id).strip()))
    except ValueError:
        raise WorkflowNotFound(f"{id!r:.80} is not a workflow id, which is a UUID.") from None


def get_handle(id: str | UUID) -> Handle[Any]:
    handle: Handle[Any] = Handle(parse_id(id))
    handle.status()
    return handle


async def aget_handle(id: str | UUID) -> Handle[Any]:
    return await sync_to_async(get_handle)(id)
