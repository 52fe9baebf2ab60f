import os

from django_durable_queues import (
    Rate,
    Retry,
    WorkflowQueue,
    current,
    schedule,
    sleep,
    step,
    workflow,
)
from tests.app.workflows.basic import echo, work
from tests.support import journal

keyed = WorkflowQueue("keyed", partition_concurrency=1)
tenants = WorkflowQueue("tenants", concurrency=5, partition_concurrency=2)
gpu = WorkflowQueue("gpu", host_concurrency=2)
metered = WorkflowQueue("metered", rate_limit=[Rate(5, 0.2), Rate(12, 0.8)])
quota = WorkflowQueue("quota", partition_rate_limit=Rate(3, 3600))
paced = WorkflowQueue("paced", partition_rate_limit=Rate(2, 0.3))


@workflow(queue=gpu)
def slowed_down(times):
    journal.write("attempt", current().attempt)
    if current().attempt <= times:
        gpu.pause(until=0.3)
        raise Retry(after=0.05)
    return current().attempt


@workflow
def asks_why():
    why = echo.using(run_after=3600).enqueue().why()
    sleep(7200)
    return why.code


@step
def tick():
    journal.write("step", None)


@workflow(timeout=0.3, retries=1, backoff=0)
def endless_steps():
    with journal.span(current().attempt):
        while True:
            tick()
            work("nap", 0.02)


@workflow
def scheduled(when, label="", gate=None):
    journal.write("tick", [label, when.isoformat()])
    journal.pass_gate(gate)
    return when


# Only for the workers of the test that asks, since it would fire in every other test too.
if line := os.environ.get("SCHEDULE"):
    schedule(line, name="declared", args=["declared"], catch_up="all")(scheduled)
