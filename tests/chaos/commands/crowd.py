"""Let many worker processes compete for one queue with concurrency=3."""

from tests.chaos import checker
from tests.chaos.app.workflows import work
from tests.chaos.enqueuer import submit
from tests.chaos.history import History
from tests.chaos.world import Host, World, wait_for


def add_arguments(parser):
    parser.add_argument("--processes", type=int, default=64)
    parser.add_argument("--workflows", type=int, default=2000)


def main(directory, options):
    with World(directory / "crowd", LEASE=30, POLL_INTERVAL=0.2) as world:
        host = Host(world, "a", f"--processes={options.processes}", "--queue=limited")
        host.start().ready(options.processes)
        submit(lambda label: work.using(queue="limited").prepare(label, 0.005), options.workflows)
        wait_for(lambda: not world.unfinished(), 600, 0.5)
        host.stop()
        ((deadlocks,),) = world.sql("SELECT sum(deadlocks) FROM pg_stat_database")
        history = History.read(world)
    spans, violations = history.spans, checker.check(history)
    peak = max(sum(other.start <= span.start < other.end for other in spans) for span in spans)
    print(
        f"{len(spans)} bodies ran in {len({span.pid for span in spans})} of {options.processes} "
        f"processes, {peak} at most at once, with {deadlocks} deadlocks.",
        violations or "",
    )
    return (len(spans), peak, deadlocks, violations) == (options.workflows, 3, 0, {})
