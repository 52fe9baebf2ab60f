"""Where `runworkers` finds the benchmark's workflows."""

import os

from tests.benchmarks import records
from tests.benchmarks.contestants import ours
from tests.benchmarks.current import run

if run.tasks:
    from tests.benchmarks.contestants import ours_tasks  # noqa: F401
if run.results:
    from tests.benchmarks.operations import ours as operations  # noqa: F401

# Only a child of the supervisor runs bodies.
if os.environ.get(ours.SUPERVISOR_PID) == str(os.getppid()):
    records.announce_ready()
