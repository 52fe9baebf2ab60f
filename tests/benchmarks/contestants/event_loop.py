"""What the peers that are written for asyncio share. All run on uvloop."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps

import uvloop

from tests.benchmarks import bodies
from tests.benchmarks.current import run

loop = uvloop.new_event_loop()
loop.set_default_executor(ThreadPoolExecutor(run.slots))

# A `def` goes through `asyncio.to_thread`, with a thread for each slot.
body = getattr(bodies, run.body)
call_body = body if inspect.iscoroutinefunction(body) else partial(asyncio.to_thread, body)


def blocking(function):
    return wraps(function)(lambda *args: loop.run_until_complete(function(*args)))
