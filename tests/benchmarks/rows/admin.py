"""The admin, `why()` and a metrics scrape over a large history."""

import time
from statistics import mean

from tests.benchmarks.rows.row import AtMost, Row, Setup

PAGES = [
    "load",
    "load over a week",
    "queue",
    "queue with 100,000 keys",
    "workflows",
    "enqueued",
    "failed",
    "succeeded on one queue",
    "by a rare name",
    "by a rare label",
    "by a common label",
    "by time",
    "by error",
    "search by id",
    "search by key",
    "failures by error",
    "last in line",
    "50,000 steps and children",
    "confirming a bulk delete",
    "workers",
    "worker",
    "schedules",
    "why()",
    "metrics scrape",
]
DASHBOARDS = 10
SLICE = 0.5
ROUNDS = 15
BACKLOG = 900_000


def pages(trial):
    """Each one's first answer over the full tables, in a process that has its templates loaded."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from tests.benchmarks import history

    client = history.open_admin()
    history.fill(trial.database, trial.size)
    figures = {}
    for name, read in history.readers(client).items():
        with CaptureQueriesContext(connection) as queries:
            began = time.monotonic()
            read()
            figures[f"ms, {name}"] = 1000 * (time.monotonic() - began)
        figures[f"queries, {name}"] = len(queries)
    return figures


def dashboards(trial):
    """The work lost to one refresh, times the refreshes that ten open load pages ask for.

    At their own pace they would cost less than throughput varies by itself. So short slices with
    one refresh each alternate with slices that have none.
    """
    from tests.benchmarks import history

    client = history.open_admin()
    history.fill_backlog(trial.database, BACKLOG)
    history.fill(trial.database, trial.size)
    trial.start_workers()
    time.sleep(2)

    def work_in_slice(refreshing):
        began, before = time.monotonic(), trial.reader.count()
        if refreshing:
            intervals.append(history.refresh(client))
        time.sleep(max(0, began + SLICE - time.monotonic()))
        return time.monotonic() - began, trial.reader.count() - before

    intervals, slices = [], {True: [], False: []}
    for refreshing in [True, False, False, True] * ROUNDS:
        slices[refreshing].append(work_in_slice(refreshing))
    if trial.reader.count() >= BACKLOG:
        raise RuntimeError("The backlog ran out before the last slice.")
    rate = sum(jobs for _, jobs in slices[False]) / sum(seconds for seconds, _ in slices[False])
    lost = mean(seconds - jobs / rate for seconds, jobs in slices[True])
    return {"% of throughput": 100 * lost * DASHBOARDS / mean(intervals), "jobs/s": rate}


ROWS = [
    Row(
        "admin-pages",
        "3,000,000 workflows, a third of them enqueued, on 50 queues with 100,000 keys",
        pages,
        Setup("noop"),
        {"ours": 3_000_000},
        {f"ms, {page}": AtMost(1000, relative=False) for page in PAGES}
        | {f"queries, {page}": AtMost(None) for page in PAGES},
    ),
    Row(
        "admin-dashboards",
        "what ten open load pages over those rows cost a worker on the same machine",
        dashboards,
        Setup("noop"),
        {"ours": 3_000_000},
        {"% of throughput": AtMost(5, relative=False), "jobs/s": AtMost(None)},
    ),
]
