"""One worker of the current run's contestant, with a process for each share of its slots."""

import os
import sys
from importlib import import_module

from tests.benchmarks import contestants
from tests.benchmarks.current import run

if __name__ == "__main__":
    contestant = contestants.load(run.contestant)
    if run.results:
        import_module(f"tests.benchmarks.operations.{run.contestant}")
    slots, *others = contestants.shares(contestant, run.slots)
    for share in others:
        if not os.fork():
            slots = share
            break
    contestant.serve(int(sys.argv[1]), slots)
