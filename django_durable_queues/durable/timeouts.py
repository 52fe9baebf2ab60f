"""The timers behind `asyncio.timeout`, `wait_for` and `wait`, which unwinding a body would lose.

asyncio has no public way to list them. On a loop that keeps them elsewhere, none is found.
"""

import asyncio
from typing import Any

from .run import Scope, scope

CALLBACKS = ("Timeout._on_timeout", "_release_waiter")


def nearest(here: Scope) -> Any:
    """The first to expire of the timers that the body has set around this place, if any."""

    def encloses(timer: Any) -> bool:
        if timer.cancelled() or getattr(timer._callback, "__qualname__", "") not in CALLBACKS:
            return False
        owner = timer._context.get(scope)
        return bool(
            owner
            and owner.run is here.run
            and not owner.step
            and here.branch.startswith(owner.branch)
        )

    timers = getattr(asyncio.get_running_loop(), "_scheduled", ())
    return min(filter(encloses, timers), default=None)


def seconds_left(here: Scope) -> float | None:
    timer = nearest(here)
    return timer and timer.when() - asyncio.get_running_loop().time()  # type: ignore[no-any-return]


async def expire(here: Scope, settle: float) -> None:
    """Have the nearest timer go off now. That usually cancels the caller."""
    if timer := nearest(here):
        # Calls under the same timer must all find it, or one would set off the next one out.
        await asyncio.sleep(settle)
        if not timer.cancelled():
            timer._run()
            timer.cancel()
        await asyncio.sleep(settle)
