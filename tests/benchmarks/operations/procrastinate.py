from datetime import UTC, datetime

from procrastinate import App, SyncPsycopgConnector

from tests.benchmarks.contestants.procrastinate import app, new
from tests.benchmarks.current import run
from tests.benchmarks.operations.clock import (
    CALLS,
    MANY,
    equals,
    fresh,
    fresh_batches,
    has_length,
)


def measure(trial, clock):
    with App(connector=SyncPsycopgConnector(conninfo=run.url)).open() as blocking:

        def twins(name, arguments=lambda subject: [subject]):
            call = getattr(blocking.job_manager, name)
            acall = getattr(app.job_manager, f"{name}_async")
            return lambda each: call(*arguments(each)), lambda each: acall(*arguments(each))

        jobs = clock("enqueue", fresh(2 * CALLS), *twins("defer_job", lambda n: [new(n)]))
        ids = [job.id for job in jobs]
        clock("status", ids, *twins("get_job_status"), holds=lambda state: state.value == "todo")
        clock("stats", ids, *twins("list_queues", lambda _: []), holds=bool)
        trial.database.execute("UPDATE procrastinate_jobs SET status = 'doing'")
        trial.database.execute("UPDATE procrastinate_jobs SET status = 'failed'")
        clock("retry", ids, *twins("retry_job_by_id", lambda id: [id, datetime.now(UTC)]))
        clock("cancel", ids, *twins("cancel_job_by_id"), holds=equals(True))
        defer = twins("batch_defer_jobs", lambda numbers: [list(map(new, numbers))])
        clock("enqueue 100", fresh_batches(), *defer, holds=has_length(MANY))
