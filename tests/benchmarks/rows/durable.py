"""Steps, children, messages and waits."""

import time

from tests.benchmarks import checks
from tests.benchmarks.rows.measures import delays, duration, per_second, probe
from tests.benchmarks.rows.row import AtLeast, AtMost, Row, Setup

# Longer than a wait is kept in memory, so that what wakes is a suspended workflow.
SUSPEND = 2
JOBS_BESIDE_SLEEPERS = 30_000
STEP_SCANS = """
    SELECT seq_scan + idx_scan FROM pg_stat_user_tables WHERE relname = 'durable_queues_step'
"""


def checkpoints(trial):
    """`size` steps, in workflows of `setup.steps` or else all in one."""
    length, numbers = trial.setup.steps or trial.size, range(trial.size)
    trial.fill(range(trial.size // length))
    trial.start_workers()
    records = trial.finish(trial.size)
    checks.each_ran_once(records, numbers)
    checks.in_order(records, numbers, key=lambda number: number // length)
    return {"steps/s": per_second(trial, records)}


def atomic_checkpoints(trial):
    def written():
        return trial.database.execute("SELECT count(*) FROM app_entry").fetchone()[0]

    trial.fill(range(trial.size // trial.setup.steps))
    trial.start_workers()
    trial.wait_for_records(trial.size)
    trial.wait_until(lambda: written() == trial.size, "every step's row")
    records = trial.finish()
    checks.each_ran_once(records, range(trial.size))
    return {"steps/s": per_second(trial, records)}


def fan_out(trial):
    """From the parent's step before its children to its step after them."""
    trial.fill([trial.size])
    trial.start_workers()
    records = trial.finish(trial.size + 2)
    checks.each_ran_once(records, range(trial.size + 2))
    checks.require(records[-1].number == trial.size + 1, "the parent did not wait")
    return {"children/s": trial.size / duration(records)}


def send_to_wake(trial):
    handles = trial.contestant.enqueue_many(trial.setup.body, range(trial.size))
    trial.start_workers()
    trial.wait_for_records(trial.size)
    time.sleep(SUSPEND)
    times = probe(lambda number: trial.contestant.send(handles[number]), range(trial.size))
    return {"ms": delays(times, trial.finish(2 * trial.size))["ms"]}


def resume(trial):
    """From a message to the end of the replay, in a worker that has never seen the workflow."""

    def stop_and_count_scans():
        trial.stop_workers()
        # A connection reports its statistics as it closes.
        time.sleep(0.5)
        return trial.database.execute(STEP_SCANS).fetchone()[0]

    [handle] = trial.contestant.enqueue_many(trial.setup.body, [trial.size])
    trial.start_workers()
    trial.wait_until(lambda: handle.status() == "waiting", "the workflow to wait")
    scans_before = stop_and_count_scans()
    trial.start_workers()
    sent = time.monotonic()
    trial.contestant.send(handle)
    records = trial.finish(trial.size + 1)
    checks.each_ran_once(records, range(trial.size + 1))
    return {
        "µs/checkpoint": 1e6 * (records[-1].started - sent) / trial.size,
        "scans of steps": stop_and_count_scans() - scans_before,
    }


def beside_sleepers(trial):
    """Threads are counted in the process that put them to sleep, once other work has run."""
    jobs = range(trial.size, trial.size + trial.scaled(JOBS_BESIDE_SLEEPERS))
    trial.fill(range(trial.size), body="sleep")
    trial.start_workers()
    trial.wait_for_records(trial.size)
    time.sleep(SUSPEND)
    with trial.bodies_held():
        trial.fill(jobs)
    trial.wait_for_records(jobs.stop)
    threads = sum(process.num_threads() for process in trial.processes())
    records = trial.finish()
    checks.each_ran_once(records, range(jobs.stop))
    return {"jobs/s": per_second(trial, records[trial.size :]), "threads": threads}


ROWS = [
    Row(
        "steps-def",
        "50 def workflows of 20 steps at a time",
        checkpoints,
        Setup("steps", slots=50, durable=True, steps=20),
        {"ours": 30_000, "dbos": 2_000},
        {"steps/s": AtLeast(20)},
    ),
    Row(
        "steps-async",
        "50 async def workflows of 20 steps at a time",
        checkpoints,
        Setup("asteps", slots=50, durable=True, steps=20),
        {"ours": 30_000, "dbos": 2_000},
        {"steps/s": AtLeast(20)},
    ),
    Row(
        "steps-sequence",
        "one workflow's steps in sequence",
        checkpoints,
        Setup("steps", durable=True),
        {"ours": 3_000, "dbos": 1_500},
        {"steps/s": AtLeast(2)},
    ),
    Row(
        "steps-atomic",
        "steps that commit one INSERT with their checkpoint, 16 workflows of 20 at a time",
        atomic_checkpoints,
        Setup("atomic_steps", slots=16, durable=True, steps=20),
        {"ours": 1_920, "dbos": 640},
        {"steps/s": AtLeast(2)},
    ),
    Row(
        "fan-out",
        "a parent starts 1,000 children (DBOS 300) and waits for them",
        fan_out,
        Setup("fan_out", durable=True),
        {"ours": 1_000, "dbos": 300},
        {"children/s": AtLeast(2)},
    ),
    Row(
        "send",
        "send to wake-up, median",
        send_to_wake,
        Setup("receive", durable=True),
        {"ours": 100, "dbos": 100},
        {"ms": AtMost(0.5)},
    ),
    Row(
        "resume",
        "resuming after 10,000 checkpoints against 2,000",
        resume,
        Setup("steps_then_receive", durable=True),
        {"ours": 10_000},
        {"µs/checkpoint": AtMost(1.15), "scans of steps": AtMost(1)},
        baseline={"size": 2_000},
    ),
    Row(
        "sleepers",
        "no-op def beside 100,000 sleeping workflows against none",
        beside_sleepers,
        Setup("noop", durable=True),
        {"ours": 100_000},
        {"jobs/s": AtLeast(0.87), "threads": AtMost(1.05)},
        baseline={"size": 0},
    ),
]
