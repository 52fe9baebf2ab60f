"""The work, the same for every contestant. Each body takes a number and records when it ran."""

import asyncio
import time

from django.apps import apps

from tests.benchmarks.records import Writer, gate

NAP = 0.020
GATE_POLL = 0.005

writer = Writer()


def begin():
    while not gate[0]:
        time.sleep(GATE_POLL)
    return time.monotonic()


async def abegin():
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
