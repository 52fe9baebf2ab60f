"""Following the asyncio tasks of a body, each of which is a branch of its history."""

import asyncio
import heapq
import time
from contextvars import copy_context
from hashlib import blake2b
from typing import Any

from . import errors, timeouts
from .history import Past
from .run import Run, Scope, in_body, scope

MAX_BRANCH_LENGTH = 400
# Turns of the event loop that one replayed outcome gets to reach whatever awaits it.
SETTLING_TURNS = 6
POLL = 0.02


def create(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    """The event loop's task factory. A branch is named after its coroutine, and numbered."""
    context = options.get("context")
    parent = in_body() if context is None else context.copy().run(in_body)
    if parent is None:
        return asyncio.Task(coroutine, loop=loop, **options)
    name = getattr(coroutine, "__name__", "task")
    branch = f"{parent.branch}{name}#{parent.count(('task', name))}/"
    if len(branch) > MAX_BRANCH_LENGTH:
        branch = f"{blake2b(branch.encode(), digest_size=16).hexdigest()}/"
    options["context"] = context = copy_context() if context is None else context.copy()
    context.run(scope.set, Scope(parent.run, branch))
    # It must be among the live ones before it makes its first call.
    options["eager_start"] = False
    task = asyncio.Task(coroutine, loop=loop, **options)
    tasks = parent.run.tasks
    tasks.live.add(task)
    task.add_done_callback(tasks.live.discard)
    task.add_done_callback(tasks.engaged.discard)
    return task


def settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


async def arrive(here: Scope, past: Past) -> None:
    """Hold a call back until its turn, so that a replay meets things in their first order."""
    run = here.run
    tasks, history = run.tasks, run.history
    if (task := asyncio.current_task()) in tasks.live:
        tasks.engaged.add(task)
    if past.cut_off and past.number < history.went_on:
        await _catch_up(run, POLL)
        timers = timeouts.around(here)
        if len(timers) > vars(errors.load(past.pauses[-1].error or ""))["timers_left"]:
            await timeouts.expire(timers, POLL)
    if not tasks.live:
        return
    if past.outcome:
        loop = asyncio.get_running_loop()
        if not tasks.replies:
            loop.call_soon(_reply, run, SETTLING_TURNS)
        heapq.heappush(tasks.replies, (past.number, future := loop.create_future()))
        await future
    elif history.last:
        # It may have lost a race, and be about to be cancelled again. A wait that has the time
        # of a timeout around it may be what the replay is held up by.
        await _catch_up(run, POLL if len(past.pauses) > 1 else run.quiet)


async def _catch_up(run: Run, patience: float) -> None:
    """Wait until the other tasks have replayed all of the history, or all that they can."""
    while run.tasks.replies or (
        run.history.replaying and time.monotonic() - run.stepped_at < patience
    ):
        await asyncio.sleep(POLL / 10)
        if not run.tasks.replies:
            for _ in range(SETTLING_TURNS):
                await asyncio.sleep(0)


def _reply(run: Run, turns: int) -> None:
    tasks, loop = run.tasks, asyncio.get_running_loop()
    if not turns:
        # Such a call's task may be held up by a thread.
        if tasks.in_order and run.history.has_unvisited_before(tasks.replies[0][0]):
            tasks.in_order = time.monotonic() - run.stepped_at < run.quiet
            loop.call_later(POLL / 20, _reply, run, SETTLING_TURNS)
            return
        settle(heapq.heappop(tasks.replies)[1])
    if tasks.replies:
        loop.call_soon(_reply, run, (turns or SETTLING_TURNS) - 1)


def refuse_unfollowed(what: str) -> None:
    """The body could not tell when all of such a loop's tasks are waiting, or for what."""
    if asyncio.get_running_loop().get_task_factory() is not create and len(asyncio.all_tasks()) > 1:
        raise RuntimeError(
            f"{what} cannot wait beside other tasks in an event loop that the body has started. "
            "Make the workflow an async def, in place of asyncio.run() or async_to_sync()."
        )


async def wind_up(run: Run) -> None:
    """Once the body has ended, let its steps in progress finish, and stop the rest of its tasks."""
    run.over = True
    while engaged := run.tasks.engaged.copy():
        if run.cancelled or not run.stepping:
            for task in engaged:
                task.cancel()
        await asyncio.wait(engaged, timeout=0.1)
