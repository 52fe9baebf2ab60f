"""One durable call in a body: finding its past, and recording what comes of it."""

import time
from asyncio import CancelledError, Timeout
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from threading import get_ident
from typing import Any

from django.db import Error as DatabaseError
from django.db.transaction import TransactionManagementError

from .. import conf, values
from ..exceptions import (
    ReplayDiverged,
    TooManyCheckpoints,
    WorkflowCancelled,
    WorkflowFailed,
    WorkflowFinished,
    WorkflowNotFound,
)
from ..store import checkpoints, db
from ..store.checkpoints import PATCHED, Checkpoint
from . import errors, tasks, timeouts
from .history import Site
from .io import Blocking
from .run import Interrupted, Run, Saving, Scope, scope, unheeded

MAX_CHECKPOINTS = 100_000

# Errors that tell of another workflow's state, and so must replay as they first came.
ANSWERS = (WorkflowFailed, WorkflowCancelled, WorkflowFinished, WorkflowNotFound)

# Whether the open transaction is going to check the claim before it commits.
_is_fenced = ContextVar("durable_queues.is_fenced", default=False)


class Cancelled(Exception):
    """What the history says of a step that the body gave up on."""

    def __init__(self, timers_left: int) -> None:
        super().__init__("The body cancelled this call.")
        # The timeouts around the call that had not expired. If a replay has more, one had.
        self.timers_left = timers_left


class Operation:
    """Made when the call is made, not when it is awaited, since that is what numbers it."""

    __slots__ = ("began", "blocks", "cause", "here", "past", "run", "step")

    def __init__(
        self, here: Scope, names: Sequence[str], fingerprint: str = "", key: str | None = None
    ) -> None:
        self.here = here
        self.run = run = here.run
        run.proceed()
        if key is None:
            site = Site(here.branch, names[0], str(here.count(names[0])))
        else:
            site = Site("", names[0], f"{run.shared.count((names[0], key))} {key}")
        # Under the first of its former names, so that a rename keeps the step's key.
        self.step = site._replace(name=names[1]) if len(names) > 1 else site
        self.past = past = run.history.visit(site, names[1:], fingerprint)
        here.reached = past.number or here.reached
        self.began = run.stepped_at = time.monotonic()
        self.cause: Exception | None = None
        self.blocks: Sequence[Timeout] = ()
        if past.fingerprint != fingerprint:
            run.halt(
                ReplayDiverged(
                    f"{site} has other arguments than when it first ran. Keep the body "
                    "deterministic, name calls in a loop with using(key=...), or guard changed "
                    "code with patched()."
                )
            )

    async def begin(self, io: Blocking) -> Checkpoint | None:
        """The recorded outcome, or None if the call is to be made now."""
        run, past = self.run, self.past
        if io.is_async and (run.tasks.live or past.cut_off):
            self.note_timeouts()
            await tasks.arrive(self.here, past)
        if not past.outcome:
            run.proceed()
            if run.history.names:
                self._check_history()
            if run.history.size >= MAX_CHECKPOINTS:
                run.halt(
                    TooManyCheckpoints(
                        f"{past.site} is past the limit of {MAX_CHECKPOINTS:,} checkpoints in one "
                        "workflow. Do more in each step, or go on in a new workflow."
                    )
                )
        return past.outcome

    def note_timeouts(self) -> None:
        """In a task, whose `CancelledError` may not be the one that a timeout is raised from."""
        if self.run.tasks.live and not self.past.outcome:
            self.blocks = timeouts.blocks(self.here)

    def _check_history(self) -> None:
        """Before the first call that is made anew: might the history have done this work?"""
        if self.run.superseded and any(site[1] == PATCHED for site in self.run.history.unvisited):
            self.run.halt(ReplayDiverged("It has taken a branch of patched() in newer code."))
        for name in sorted(self.run.history.names):
            if not self.run.has(name):
                self.run.halt(
                    ReplayDiverged(
                        f"The history has {name}, which the code no longer has, so "
                        f"{self.past.site} may be the same work under a new name. If it was moved "
                        "or renamed, put the old name in aliases=; if it was removed, keep its "
                        "definition until its workflows have ended. Then retry."
                    )
                )
        self.run.history.names = set()

    def outcome(self, result: str | None = None, error: Exception | None = None) -> Checkpoint:
        self.cause = error
        text = None if error is None else errors.dump(error)
        seconds = time.monotonic() - self.began
        past = self.past
        return Checkpoint._make((*past.site, 0, past.fingerprint, result, text, None, seconds))

    def pause(self, due: float | None, error: Exception | None = None) -> Checkpoint:
        return self.outcome(error=error)._replace(part=len(self.past.pauses) + 1, due=due)

    async def save(self, io: Blocking, checkpoint: Checkpoint) -> Checkpoint:
        """Store a checkpoint through the worker, along with those of its other bodies."""
        self.run.history.size += 1
        self.run.stepping += 1
        if checkpoint.part:
            self.past.pauses.append(checkpoint)
            self.past.cut_off = False
        try:
            held = (await io.save(self.run, checkpoint)).held
        finally:
            self.run.stepped()
        if held is not True:
            self.run.halt(held or Interrupted())
        return checkpoint

    def retract(self, checkpoint: Checkpoint, put_back: Callable[[str], object] | None) -> None:
        """Undo an `own_write` whose outcome the body did not get."""

        def write() -> None:
            checkpoints.retract(self.run.id, self.past.site)
            if put_back and checkpoint.result:
                put_back(checkpoint.result)

        on_behalf(self.run, write)
        self.run.history.size -= 1

    def cancelled(self, error: CancelledError, record: bool) -> None:
        """The body has given up on this call, as when `asyncio.wait_for` times out."""
        run, past = self.run, self.past
        if not past.outcome and run.halted is None and not run.over and not run.cancelled:
            # If the timeout behind this ends the attempt, a retry starts the call afresh.
            run.blame(error, past.site)
            for block in filter(Timeout.expired, self.blocks):
                run.blame(block, past.site)
            if record and not past.cut_off:
                run.history.size += 1
                checkpoint = self.pause(None, Cancelled(len(timeouts.around(self.here))))
                run.submit(Saving(run, checkpoint, unheeded))

    def commit(
        self, action: Callable[[], Checkpoint | None], users: bool = False
    ) -> Checkpoint | None:
        """Do the action and store the checkpoint that it returns in one transaction."""
        if checkpoint := fenced(self.run, action, users):
            self.run.history.size += 1
        return checkpoint

    def own_write(self, action: Callable[[], str | None]) -> Checkpoint | None:
        """Commit an action of this package, which returns its result or None for "not yet"."""

        def write() -> Checkpoint | None:
            try:
                return None if (result := action()) is None else self.outcome(result)
            except ANSWERS as error:
                return self.outcome(error=error)

        token = self.enter()
        try:
            with guarding(self.run):
                return self.commit(write)
        finally:
            scope.reset(token)

    def enter(self) -> Any:
        """Until the token is reset, the calls that are made are part of this one."""
        return scope.set(Scope(self.run, self.here.branch, self.step))

    def unpack(self, checkpoint: Checkpoint) -> Any:
        """Return or raise what is stored, the first time too, so that a replay is no different."""
        if checkpoint.error is None:
            return values.decode(checkpoint.result) if checkpoint.result else None
        error = errors.load(checkpoint.error)
        self.run.blame(error, self.past.site)
        if self.cause is None:
            error.add_note(f"First raised here:\n{errors.summary(checkpoint.error).traceback}")
        raise error from self.cause


def fenced(
    run: Run, write: Callable[[], Checkpoint | None], users: bool = False
) -> Checkpoint | None:
    """Commit the write, and the checkpoint that it returns, only if the run still has its claim."""
    # The guard comes last, so that no lock on the workflow is held while a step runs.
    patience = None if db.in_users_transaction() else conf.get().lease / 3
    with db.users_atomic() if users else db.atomic():
        token = _is_fenced.set(True)
        try:
            checkpoint = write()
        finally:
            _is_fenced.reset(token)
        if not checkpoints.hold(run.id, run.claim, checkpoint, patience):
            run.halt(Interrupted())
    return checkpoint


def on_behalf[T](run: Run, write: Callable[[], T]) -> T:
    """Make a write of this package for a body or its step, only if the run still has its claim."""
    if _is_fenced.get():
        return write()
    results: list[T] = []
    with guarding(run):
        fenced(run, lambda: results.append(write()))
    return results[0]


@contextmanager
def guarding(run: Run) -> Iterator[None]:
    """An outage ends the execution. A body that caught it would take a path that no replay does."""
    try:
        yield
    except DatabaseError as error:
        if run.is_outage(error):
            run.halt(error)
        raise


def refuse_in_transaction(run: Run, what: str) -> None:
    if (wrapper := run.connections.get(get_ident())) is None:
        wrapper = run.connections[get_ident()] = db.connection()
    if wrapper.connection is not None and not wrapper.autocommit and db.in_users_transaction():
        raise TransactionManagementError(
            f"{what} cannot run inside transaction.atomic(), because a rollback would not undo "
            "its checkpoint. Move it out, or put the whole block in a @step(atomic=True)."
        )
