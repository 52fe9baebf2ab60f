"""What Django calls: validating, enqueueing and reading tasks."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, cast

from django.core.checks import Error
from django.tasks import Task, TaskResult, TaskResultStatus, task_backends
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.utils import timezone

from ..api import registry
from ..api.handles import parse_id
from ..api.sharing import replayed, to_async
from ..api.workflows import enqueue_many
from ..durable.fingerprint import fingerprint
from ..durable.run import in_body
from ..durable.steps import once
from ..exceptions import UnknownQueue, WorkflowNotFound
from ..text import to_name
from . import results, tasks
from .params import errors, read_options, read_queues
from .tasks import DurableTask, TaskWorkflow


class DurableBackend(BaseTaskBackend):
    task_class = DurableTask
    supports_defer = supports_async_task = supports_get_result = supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        self.params = params
        # What is wrong with these is for `check` to say, so that the project still imports.
        self.listed: list[str] | None = []
        self.defaults: dict[str, Any] = {}
        with suppress(TypeError, ValueError):
            self.listed = read_queues(params)
        with suppress(TypeError, ValueError):
            self.defaults = read_options(params)
        super().__init__(alias, {**params, "QUEUES": self.listed or []})
        registry.implied.update(self.queues)

    def validate_task(self, task: Task[..., Any]) -> None:
        """Django calls this as a task is declared, which is how workers come to know it.

        Whether a WorkflowQueue declares its queue is left to `enqueue` and the system check. To
        find out here would import modules that import the task's own, which is still loading.
        """
        super().validate_task(task)
        known = tasks.known.get(task.func)
        try:
            # The options change under override_settings.
            if known is None or (known.alias == self.alias and known.defaults != self.defaults):
                self._register(tasks.declaration(task))
        except (TypeError, ValueError) as error:
            raise InvalidTask(f"{task.module_path}: {error}") from None

    def _register(self, task: Task[..., Any]) -> None:
        own = task.backend == self.alias
        if own and self.listed == []:
            registry.implied.add(to_name(task.queue_name, "A queue's name"))
        TaskWorkflow(task, self, task.queue_name if own else registry.DEFAULT, self.defaults)

    def enqueue[**P, R](self, task: Task[P, R], args: Any, kwargs: Any) -> TaskResult[P, R]:
        self.validate_task(task)
        result = results.brief(task, "", TaskResultStatus.READY, self.alias, args, kwargs)
        workflow = tasks.known[task.func].like(task)
        call = workflow.prepare(*results.plain(result.args), **results.plain(result.kwargs))

        def add() -> str:
            try:
                (handle,) = enqueue_many([call])
            except UnknownQueue as error:
                raise InvalidTask(
                    f"{error} So that workers serve it, list it in "
                    f"TASKS[{self.alias!r}]['QUEUES'] or declare a WorkflowQueue."
                ) from None
            results.update(result, id=handle.id, enqueued_at=timezone.now())
            task_enqueued.send(type(self), task_result=result)
            return handle.id

        if in_body():
            # Named by its arguments: tasks were not written to be replayed, so a second attempt
            # that enqueues something else has not diverged.
            name = f"@task {task.module_path} {fingerprint(call.arguments)}"
            results.update(result, id=once([name], str, add), enqueued_at=timezone.now())
        else:
            add()
        return cast("TaskResult[P, R]", result)

    async def aenqueue[**P, R](self, task: Task[P, R], args: Any, kwargs: Any) -> TaskResult[P, R]:
        return await replayed(self.enqueue, task, args, kwargs)

    def get_result(self, result_id: str) -> TaskResult[..., Any]:
        with suppress(WorkflowNotFound):
            if result := results.read(parse_id(result_id), self.alias, tasks.find):
                return result
        raise TaskResultDoesNotExist(result_id)

    async def aget_result(self, result_id: str) -> TaskResult[..., Any]:
        return await to_async(self.get_result)(result_id)

    def check(self, **kwargs: Any) -> list[Error]:
        return list(errors(self.alias, self.params))


def _adopt(name: str) -> None:
    """Register a task that is declared for another backend, and was sent here by `using`."""
    backends = [each for each in task_backends.all() if isinstance(each, DurableBackend)]
    if backends and (task := tasks.imported(name)) and task.func not in tasks.known:
        backends[0]._register(task)


registry.finders.append(_adopt)
