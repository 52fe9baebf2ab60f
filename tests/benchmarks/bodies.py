"""The work, the same for every contestant. Each body takes a number and records when it ran."""

import asyncio
import threading
import time
from collections import defaultdict

from django.apps import apps

from tests.benchmarks import jobs
from tests.benchmarks.records import Writer, gate, note_held, tried

NAP = 0.020
GATE_POLL = 0.005
# Comparing every payload would be a good part of the work.
COMPARE_EVERY = 15

writer = Writer()
# Only the first in line polls the gate, since a thousand that did would starve their worker.
line, lines_by_loop = threading.Lock(), defaultdict(asyncio.Lock)


def begin():
    if not gate[0]:
        note_held()
        with line:
            while not gate[0]:
                time.sleep(GATE_POLL)
    return time.monotonic()


async def abegin():
    if not gate[0]:
        note_held()
        async with lines_by_loop[asyncio.get_running_loop()]:
            while not gate[0]:  # noqa: ASYNC110 (another process opens it)
                await asyncio.sleep(GATE_POLL)
    return time.monotonic()


def end(number, started):
    writer.write(number, started, time.monotonic())


def noop(number):
    end(number, begin())


async def anoop(number):
    end(number, await abegin())


async def anap(number):
    started = await abegin()
    await asyncio.sleep(NAP)
    end(number, started)


def query(number):
    started = begin()
    apps.get_model("app.Entry").objects.filter(number=number).exists()
    end(number, started)


def carry(number, payload):
    started = begin()
    if number % COMPARE_EVERY == 0 and (number, payload) != jobs.arguments(number):
        raise ValueError(f"Job {number} was given another payload than was enqueued.")
    end(number, started)


def flaky(number):
    """The first attempt fails, and is recorded as `~number`."""
    if tried[number]:
        return noop(number)
    tried[number] = 1
    noop(~number)
    raise ConnectionError("The first attempt always fails.")
