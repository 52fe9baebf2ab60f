"""Declaring and controlling queues."""

from datetime import datetime
from typing import TypedDict, Unpack

from ..limits import Limits, Rates, to_rates
from ..quantities import Duration, to_moment
from ..store import queues
from ..store.reports import load
from ..text import to_name
from . import registry
from .sharing import to_async


class Overrides(TypedDict, total=False):
    concurrency: int | None
    worker_concurrency: int | None
    host_concurrency: int | None
    rate_limit: Rates | None
    partition_concurrency: int | None
    partition_rate_limit: Rates | None


class WorkflowQueue:
    """A named queue and its limits. Declare it at the top level of a module."""

    def __init__(
        self,
        name: str,
        *,
        concurrency: int | None = None,
        worker_concurrency: int | None = None,
        host_concurrency: int | None = None,
        rate_limit: Rates | None = None,
        partition_concurrency: int | None = None,
        partition_rate_limit: Rates | None = None,
        ordered: bool | None = None,
        halt_on_failure: bool = False,
    ) -> None:
        self.name = to_name(name, "A queue's name")
        try:
            self.limits = Limits(
                concurrency=concurrency,
                worker_concurrency=worker_concurrency,
                host_concurrency=host_concurrency,
                rate_limit=to_rates(rate_limit, "rate_limit"),
                partition_concurrency=partition_concurrency,
                partition_rate_limit=to_rates(partition_rate_limit, "partition_rate_limit"),
                partitioned=bool(partition_concurrency or partition_rate_limit),
                ordered=1 in (concurrency, partition_concurrency)
                if ordered is None
                else bool(ordered),
                halt_on_failure=bool(halt_on_failure),
            )
        except (TypeError, ValueError) as error:
            raise type(error)(f"Queue {name!r}: {error}") from None
        registry.add_queue(self.name, self.limits)

    def __repr__(self) -> str:
        return f"<WorkflowQueue {self.name!r}: {self.limits}>"

    def pause(self, until: Duration | datetime | None = None) -> None:
        """Start nothing more until `resume`, or until the given time. What runs goes on."""
        queues.pause(self.name, self.limits, None if until is None else to_moment(until, "until"))

    async def apause(self, until: Duration | datetime | None = None) -> None:
        await to_async(self.pause)(until)

    def resume(self) -> None:
        queues.resume(self.name, self.limits)

    async def aresume(self) -> None:
        await to_async(self.resume)()

    def override(self, **limits: Unpack[Overrides]) -> None:
        """Replace declared limits, through deploys, until `clear_overrides`. None lifts one."""
        queues.override(self.name, self.limits, limits)

    async def aoverride(self, **limits: Unpack[Overrides]) -> None:
        await to_async(self.override)(**limits)

    def clear_overrides(self) -> None:
        queues.clear_overrides(self.name, self.limits)

    async def aclear_overrides(self) -> None:
        await to_async(self.clear_overrides)()

    def stats(self) -> load.Stats:
        """The queue's load, and the limits in force."""
        return load.read({self.name: self.limits})[self.name].stats

    async def astats(self) -> load.Stats:
        return await to_async(self.stats)()


def queue_name(queue: WorkflowQueue | str) -> str:
    if isinstance(queue, WorkflowQueue):
        return queue.name
    if not isinstance(queue, str):
        raise TypeError(f"queue must be a WorkflowQueue or its name, not {queue!r:.80}.")
    return queue
