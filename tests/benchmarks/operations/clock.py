"""Times calls, and checks their answers."""

import asyncio
import itertools
import time
from statistics import median

from tests.benchmarks import jobs
from tests.benchmarks.checks import require
from tests.benchmarks.current import run

# How often a quick operation and a slow one are called, and how many jobs one bulk call takes.
CALLS, FEW, MANY = run.size, max(2, run.size // 10), 100
STREAM = list(range(10))

_numbers = itertools.count()


def fresh(count=CALLS):
    """Numbers that no job has had."""
    return list(itertools.islice(_numbers, count))


def with_payload(enqueue):
    return lambda number: enqueue(*jobs.arguments(number))


def fresh_batches():
    return [fresh(MANY) for _ in range(FEW)]


class Clock:
    def __init__(self, loop=None):
        self.loop = loop
        self.figures = {}

    def __call__(self, name, subjects, call, acall=None, *, holds=None):
        """Call it once for each subject, or each twin for half of them, and return the answers.

        An operation that is only async also stands against the others' sync ones.
        """
        subjects = list(subjects)
        half = len(subjects) // 2 if call and acall else len(subjects) * bool(call)
        answers = self.time(name, subjects[:half], call) if call else []
        if acall:
            self.loop = self.loop or asyncio.new_event_loop()
            answers += self.loop.run_until_complete(self.atime(name, subjects[half:], acall))
            self.figures.setdefault(f"ms, {name}", self.figures[f"ms, {name}, async"])
        for answer in answers if holds else []:
            require(holds(answer), f"{name} gave {answer!r:.300}")
        return answers

    def time(self, name, subjects, call):
        timed = [(time.perf_counter(), call(each), time.perf_counter()) for each in subjects]
        return self.note(name, timed)

    async def atime(self, name, subjects, call):
        timed = [(time.perf_counter(), await call(each), time.perf_counter()) for each in subjects]
        return self.note(f"{name}, async", timed)

    def note(self, name, timed):
        self.figures[f"ms, {name}"] = 1000 * median(ended - began for began, _, ended in timed)
        return [answer for _, answer, _ in timed]


def equals(expected):
    return lambda answer: answer == expected


def has_length(length):
    return lambda answer: len(answer) == length
