"""Work, the admin, `why()` and a metrics scrape over a large history."""

import time
from statistics import mean

from tests.benchmarks.rows import queues
from tests.benchmarks.rows.row import OTHERS, AtMost, Row, Setup

DASHBOARDS = 10
SLICE = 0.5
ROUNDS = 10
BACKLOG_A_ROUND = 90_000


def pages(trial):
    """Each one's first answer over the full tables, in a process that has its templates loaded."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from tests.benchmarks import history
    from tests.benchmarks.pages import open_admin

    client = open_admin()
    figures, most = {}, 0
    for name, read in history.readers(client).items():
        with CaptureQueriesContext(connection) as queries:
            began = time.monotonic()
            read()
            figures[f"ms, {name}"] = 1000 * (time.monotonic() - began)
        most = max(most, len(queries))
    return {**figures, "queries of a page, at most": most}


def dashboards(trial):
    """The work lost to one refresh, times the refreshes that ten open load pages ask for.

    At their own pace they would cost less than throughput varies by itself. So short slices with
    one refresh each alternate with slices that have none.
    """
    from tests.benchmarks import history
    from tests.benchmarks.current import run
    from tests.benchmarks.pages import open_admin

    client, rounds = open_admin(), max(1, round(ROUNDS * run.scale))
    backlog = BACKLOG_A_ROUND * (rounds + 1)
    history.fill_backlog(trial.database, backlog)
    trial.settle()
    trial.start_workers()
    time.sleep(1)

    def work_in_slice(refreshing):
        began, before = time.monotonic(), trial.reader.count()
        if refreshing:
            intervals.append(history.refresh(client))
        time.sleep(max(0, began + SLICE - time.monotonic()))
        return time.monotonic() - began, trial.reader.count() - before

    intervals, slices = [], {True: [], False: []}
    for refreshing in [True, False, False, True] * rounds:
        slices[refreshing].append(work_in_slice(refreshing))
    if trial.reader.count() >= backlog:
        raise RuntimeError("The backlog ran out before the last slice.")
    rate = sum(jobs for _, jobs in slices[False]) / sum(seconds for seconds, _ in slices[False])
    lost = mean(seconds - jobs / rate for seconds, jobs in slices[True])
    return {"% of throughput": 100 * lost * DASHBOARDS / mean(intervals), "jobs/s": rate}


ROWS = [
    *(
        row.against_itself("history", "beside 5,000,000 ended against none", 0.8, history=True)
        for row in queues.ROWS
        if row.name in {"noop-def", "enqueue-single", "enqueue-bulk"}
    ),
    Row(
        "admin-pages",
        "5,000,000 ended and 1,000,000 enqueued workflows, on 50 queues with 100,000 keys",
        pages,
        Setup("noop", history=True),
        {"ours": 1},
        {"queries of a page, at most": AtMost(None), OTHERS: AtMost(1000, relative=False)},
    ),
    Row(
        "admin-dashboards",
        "what ten open load pages over that history cost a worker on the same machine",
        dashboards,
        Setup("noop", history=True),
        {"ours": 1},
        {"% of throughput": AtMost(5, relative=False), "jobs/s": AtMost(None)},
    ),
]
