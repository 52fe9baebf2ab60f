"""One worker process of the current run's contestant."""

import sys

from tests.benchmarks import contestants
from tests.benchmarks.current import run

if __name__ == "__main__":
    index, slots = map(int, sys.argv[1:])
    contestants.load(run.contestant).serve(index, slots)
