"""The state of a body in progress, and what it needs from whoever runs it."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cached_property
from traceback import walk_tb
from typing import Any, NamedTuple, NoReturn
from uuid import UUID, uuid5

from ..store.checkpoints import Checkpoint
from ..store.waits import Group
from .history import History, Site


class Interrupted(asyncio.CancelledError):
    """Unwinds a body that must stop here. Catching it is futile: no later step will run."""


class Waiting(NamedTuple):
    # On the database's clock, and infinite if only the groups can end the wait.
    until: float
    groups: list[Group]


def unheeded() -> None:
    """The `wake` of a checkpoint that nothing waits for."""


class Saving:
    """A checkpoint on its way to the database. `wake` is called on `loop`, if there is one."""

    __slots__ = ("checkpoint", "held", "loop", "run", "wake")

    def __init__(
        self,
        run: Run,
        checkpoint: Checkpoint,
        wake: Callable[[], object],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self.run = run
        self.checkpoint = checkpoint
        self.wake = wake
        self.loop = loop
        # True once stored, False if the claim is lost, or else the database's objection.
        self.held: bool | Exception = False


class Tasks:
    """The asyncio tasks that a body has created, and what they are doing."""

    def __init__(self) -> None:
        self.live: set[asyncio.Task[Any]] = set()
        # Those that have made a durable call. Any others belong to libraries.
        self.engaged: set[asyncio.Task[Any]] = set()
        self.parked: dict[Site, Waiting] = {}
        self.replies: list[tuple[int, asyncio.Future[None]]] = []
        # Whether replies wait for the calls that ended before theirs. Changed code may make none.
        self.in_order = True
        self.taking = asyncio.Lock()
        self.since = time.monotonic()


class Run(ABC):
    """What `current()` returns. Users read the attributes that `Current` lists."""

    id: str
    name: str
    queue: str
    attempt: int
    claim: int
    checkpoints: Sequence[Checkpoint] = ()
    # Why no more steps may run: a wait, an error that the body must not survive, or Interrupted.
    halted: Waiting | BaseException | None = None
    # Whether a worker with newer code could run it, and so may have written its checkpoints.
    superseded = False
    # The body has ended, though tasks that it left behind may not have.
    over = False
    # Set when the worker is about to exit, and the rest of the body had better run elsewhere.
    leaving = False
    # A wait of at most this many seconds stays in memory.
    short = 1.0
    # A body with several tasks is taken to be waiting once none has made a call for this long.
    quiet = 0.5
    # Steps and looks in progress, and when a call was last made or a step last ended.
    stepping = looking = 0
    stepped_at = -math.inf
    # The monotonic time by which a `def` step must have returned, and the checkpoint if it has not.
    step_due: tuple[float, Callable[[], Checkpoint]] | None = None
    # Set by a pool that can interrupt the body. Any thread may call it.
    interrupt: Callable[[], object] | None = None
    # Given a step's name, what each try of it runs inside, such as a span of a trace.
    around_step: Callable[[str], AbstractContextManager[object]] | None = None

    @property
    @abstractmethod
    def cancelled(self) -> bool:
        """Whether the body should stop. A `def` body checks this and returns."""

    @abstractmethod
    def submit(self, saving: Saving) -> None:
        """Store the checkpoint, however long the database is away, then set `held` and wake."""

    @abstractmethod
    def clock(self) -> tuple[float, float]:
        """The least and the most that the database's clock may read now."""

    @abstractmethod
    def is_outage(self, error: BaseException) -> bool:
        """Whether the error came of this thread's connection to `DATABASE` failing."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether the code still has what made checkpoints of this name."""

    @property
    def step_key(self) -> str:
        """The same text on each try of this call of a step: an idempotency key for another API."""
        here = scope.get()
        if not (here and here.step):
            raise RuntimeError("current().step_key works only inside a step.")
        return str(uuid5(UUID(self.id), repr(tuple(here.step))))

    @cached_property
    def history(self) -> History:
        return History(self.checkpoints)

    @cached_property
    def tasks(self) -> Tasks:
        return Tasks()

    @cached_property
    def shared(self) -> Scope:
        """Numbers the calls that have a key, which are the same call in any task."""
        return Scope(self)

    @cached_property
    def connections(self) -> dict[int, Any]:
        """Its threads' connections by thread id, since Django is slow to look one up."""
        return {}

    @cached_property
    def patches(self) -> dict[str, bool]:
        return {}

    @cached_property
    def failures(self) -> dict[int, tuple[object, list[Site]]]:
        """The calls that each error or asyncio timeout has ended, by its id."""
        return {}

    def halt(self, reason: Waiting | BaseException) -> NoReturn:
        if self.halted is None and not self.over:
            self.halted = reason
        if self.interrupt and self.tasks.live:
            self.interrupt()
        raise Interrupted from (reason if isinstance(reason, BaseException) else None)

    def proceed(self) -> None:
        if self.halted is not None or self.over or self.cancelled:
            raise Interrupted

    def stepped(self) -> None:
        self.stepping -= 1
        self.stepped_at = time.monotonic()

    def blame(self, cause: BaseException | asyncio.Timeout, site: Site) -> None:
        self.failures.setdefault(id(cause), (cause, []))[1].append(site)

    def escaped(self, error: BaseException | None, depth: int = 0) -> Iterator[Site]:
        """The calls whose failure is, or directly led to, this error."""
        if isinstance(error, TimeoutError):
            # Only the frame that raised it knows its timeout, which may have cancelled many tasks.
            for frame, _ in [*walk_tb(error.__traceback__)][-1:]:
                yield from self.failures.get(id(frame.f_locals.get("self")), (None, []))[1]
        if id(error) in self.failures:
            yield from self.failures[id(error)][1]
        elif isinstance(error, BaseExceptionGroup):
            for each in error.exceptions:
                yield from self.escaped(each, depth + 1)
        elif error is not None and depth < 100:
            yield from self.escaped(error.__cause__ or error.__context__, depth + 1)


class Scope:
    """Where in a body the code is: in which task, and inside which step, if any."""

    __slots__ = ("branch", "counts", "reached", "run", "step")

    def __init__(self, run: Run, branch: str = "", step: Site | None = None) -> None:
        self.run = run
        self.branch = branch
        self.step = step
        self.counts: dict[object, int] = {}
        # The place in the history of the last call that was replayed here.
        self.reached = 0

    @property
    def replaying(self) -> bool:
        """Whether an earlier execution has been here and gone on. A step is never replayed."""
        return not self.step and self.run.history.replaying

    def count(self, key: object) -> int:
        self.counts[key] = number = self.counts.get(key, 0) + 1
        return number


scope: ContextVar[Scope | None] = ContextVar("durable_queues.scope", default=None)


def in_body() -> Scope | None:
    """The scope, if a call that is made here is replayed: in a body, and not inside a step."""
    here = scope.get()
    return here if here and not here.step else None
