"""The timers behind `asyncio.timeout`, `wait_for` and `wait`, which unwinding a body would lose.

asyncio has no public way to list them. On a loop that keeps them elsewhere, none is found.
"""

import asyncio
import math
from typing import Any

from .run import Scope, scope

CALLBACKS = ("Timeout._on_timeout", "_release_waiter")


def around(here: Scope) -> list[Any]:
    """The timers that the body has set around this place, soonest first."""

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

    return sorted(filter(encloses, getattr(asyncio.get_running_loop(), "_scheduled", ())))


def blocks(here: Scope) -> list[asyncio.Timeout]:
    """The `asyncio.timeout` blocks around this place. Each can later tell whether it expired."""
    owners = (getattr(timer._callback, "__self__", None) for timer in around(here))
    return [owner for owner in owners if isinstance(owner, asyncio.Timeout)]


def due(here: Scope, timers: list[Any]) -> float:
    """When the first of these goes off, on the database's clock."""
    if not timers:
        return math.inf
    return here.run.clock()[0] + float(timers[0].when()) - asyncio.get_running_loop().time()


async def expire(timers: list[Any], settle: float) -> None:
    """Have the first of these go off now, unless it has. That usually cancels the caller."""
    for timer in timers[:1]:
        # Calls under the same timer must all find it, or one would set off the next one out.
        await asyncio.sleep(settle)
        if timer._scheduled and not timer.cancelled():
            timer._run()
            timer.cancel()
        await asyncio.sleep(settle)
