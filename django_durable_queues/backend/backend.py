"""What Django calls: validating, enqueueing and reading tasks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, cast

from django.core.checks import Error
from django.tasks import Task, TaskResult, TaskResultStatus, task_backends
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.utils import timezone

from ..api import enqueue_many, registry
from ..api.handles import parse_id
from ..api.retries import Backoff, Retries
from ..api.sharing import to_async
from ..durable.fingerprint import fingerprint
from ..durable.run import in_body
from ..durable.steps import once
from ..exceptions import UnknownQueue, WorkflowNotFound
from ..quantities import to_count, to_seconds
from ..text import suggest, to_name
from . import results, tasks
from .tasks import POLICIES, DurableTask, TaskWorkflow

P = ParamSpec("P")
R = TypeVar("R")


class DurableBackend(BaseTaskBackend):
    task_class = DurableTask
    supports_defer = supports_async_task = supports_get_result = supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        self.params = params
        # What is wrong with these is for `check` to say, so that the project still imports.
        self.listed: list[str] | None = []
        self.policies: dict[str, Any] = {}
        with suppress(TypeError, ValueError):
            self.listed = _queues(params)
        with suppress(TypeError, ValueError):
            self.policies = _policies(params)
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
            if known is None or (known.alias == self.alias and known.defaults != self.policies):
                self._register(tasks.declaration(task))
        except (TypeError, ValueError) as error:
            raise InvalidTask(f"{task.module_path}: {error}") from None

    def _register(self, task: Task[..., Any]) -> None:
        own = task.backend == self.alias
        if own and self.listed == []:
            registry.implied.add(to_name(task.queue_name, "A queue's name"))
        TaskWorkflow(task, self, task.queue_name if own else registry.DEFAULT, self.policies)

    def enqueue(self, task: Task[P, R], args: Any, kwargs: Any) -> TaskResult[P, R]:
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

    async def aenqueue(self, task: Task[P, R], args: Any, kwargs: Any) -> TaskResult[P, R]:
        return await to_async(self.enqueue)(task, args, kwargs)

    def get_result(self, result_id: str) -> TaskResult[..., Any]:
        with suppress(WorkflowNotFound):
            if result := results.read(parse_id(result_id), self.alias, tasks.find):
                return result
        raise TaskResultDoesNotExist(result_id)

    async def aget_result(self, result_id: str) -> TaskResult[..., Any]:
        return await to_async(self.get_result)(result_id)

    def check(self, **kwargs: Any) -> list[Error]:
        return list(self._errors())

    def _errors(self) -> Iterator[Error]:
        where = f"TASKS[{self.alias!r}]"
        for key, read, hint in [
            ("QUEUES", _queues, 'Give a list of names, such as ["default", "emails"].'),
            ("OPTIONS", _policies, f"Give a dict with any of: {', '.join(POLICIES)}."),
        ]:
            try:
                read(self.params)
            except (TypeError, ValueError) as error:
                message = f"{where}[{key!r}] is invalid. {error}"
                yield Error(message, hint=hint, id="durable_queues.E011")
        known = ["BACKEND", "OPTIONS", "QUEUES"]
        for key in self.params.keys() - known:
            message = f"{where}[{key!r}] is not a setting of DurableBackend."
            yield Error(message, hint=suggest(str(key), known), id="durable_queues.E011")


def _queues(params: dict[str, Any]) -> list[str] | None:
    if (queues := params.get("QUEUES")) is None:
        return None
    if not isinstance(queues, list | tuple | set | frozenset):
        raise TypeError(f"It must be a list, not {queues!r:.80}.")
    return [to_name(getattr(queue, "name", queue), "A queue's name") for queue in queues]


def _policies(params: dict[str, Any]) -> dict[str, Any]:
    options = params.get("OPTIONS", {})
    if not isinstance(options, dict):
        raise TypeError(f"It must be a dict, not {options!r:.80}.")
    given = {str(key).lower(): value for key, value in options.items() if value is not None}
    for key in given.keys() - POLICIES:
        raise ValueError(f"{key!r} is not an option. {suggest(key, POLICIES)}")
    # Settings load before the apps do, so they cannot import Backoff.
    if isinstance(given.get("backoff"), dict):
        given["backoff"] = Backoff(**given["backoff"])
    Retries.of(
        given.get("retries", 0), given.get("backoff", Backoff()), given.get("retry_on", Exception)
    )
    to_count(given.get("max_recoveries", 0), "max_recoveries", 0)
    to_seconds(given.get("timeout", 1), "timeout", 0.001)
    return given


def _adopt(name: str) -> None:
    """Register a task that is declared for another backend, and was sent here by `using`."""
    backends = [each for each in task_backends.all() if isinstance(each, DurableBackend)]
    if backends and (task := tasks.imported(name)) and task.func not in tasks.known:
        backends[0]._register(task)


registry.finders.append(_adopt)
