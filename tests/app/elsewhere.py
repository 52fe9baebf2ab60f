"""A module that workers do not import until they meet a name from it."""

from django_durable_queues import WorkflowQueue, workflow


@workflow(queue=WorkflowQueue("elsewhere", concurrency=2))
def found():
    return "found"
