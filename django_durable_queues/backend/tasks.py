"""Tasks as workflows, and what Django expects around each run of one."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.conf import settings
from django.dispatch import Signal, receiver
from django.tasks import Task, TaskContext, TaskResult, TaskResultStatus, signals
from django.tasks.backends.base import BaseTaskBackend
from django.utils.json import normalize_json

from .. import discovery
from ..api import registry
from ..api.body import current
from ..api.handles import Handle
from ..api.local import LocalWorkflow
from ..api.retries import Backoff, RetryOn
from ..api.workflows import Workflow
from ..models import ENDED
from ..quantities import Duration
from ..signals import workflow_finished
from . import results
from .params import OPTIONS

known: dict[Callable[..., Any], TaskWorkflow] = {}

if TYPE_CHECKING:
    AnyTask = Task[..., Any]
else:
    AnyTask = Task


@dataclass(frozen=True, slots=True, kw_only=True)
class DurableTask(AnyTask):
    """`@task` passes these on. None leaves it to the backend's OPTIONS."""

    retries: int | None = None
    backoff: Duration | Backoff | None = None
    retry_on: RetryOn | None = None
    timeout: Duration | None = None
    max_recoveries: int | None = None


class TaskWorkflow(LocalWorkflow):
    def __init__(
        self, task: AnyTask, backend: BaseTaskBackend, queue: str, defaults: dict[str, Any]
    ) -> None:
        self.task, self.defaults = task, defaults
        self.alias, self.sender = backend.alias, type(backend)
        self.variants: dict[tuple[str, int], Workflow[..., Any]] = {}
        own = {name: given for name in OPTIONS if (given := getattr(task, name, None)) is not None}
        super().__init__(self._body(), queue=queue, **defaults | own)
        known[task.func] = self

    def like(self, task: AnyTask) -> Workflow[..., Any]:
        """With the options that `Task.using` has given."""
        queue, priority = key = task.queue_name, int(task.priority)
        if key not in self.variants:
            self.variants[key] = self.using(queue=queue, priority=priority)
        variant = self.variants[key]
        return variant.using(run_after=task.run_after) if task.run_after else variant

    def _body(self) -> Callable[..., Any]:
        function, takes_context = self.task.func, self.task.takes_context

        def body(*args: Any, **kwargs: Any) -> Any:
            context = self._start(takes_context or _is_observed(signals.task_started))
            return results.plain(normalize_json(function(*context, *args, **kwargs)))

        async def abody(*args: Any, **kwargs: Any) -> Any:
            if takes_context or _is_observed(signals.task_started):
                context = await sync_to_async(self._start)(True)
            else:
                context = self._start(False)
            return results.plain(normalize_json(await function(*context, *args, **kwargs)))

        chosen: Any = abody if iscoroutinefunction(function) else body
        # Django leaves arguments unchecked until the task runs, and a decorator may supply some.
        signature = inspect.signature(chosen)
        wraps(function)(chosen).__signature__ = signature  # type: ignore[attr-defined]
        return chosen  # type: ignore[no-any-return]

    def _start(self, observed: bool) -> list[TaskContext[..., Any]]:
        result = self._result(current().id, TaskResultStatus.RUNNING, observed)
        signals.task_started.send_robust(self.sender, task_result=result)
        return [TaskContext(task_result=result)] if self.task.takes_context else []

    def finished(self, id: str, state: str, error: BaseException | None) -> None:
        result = self._result(id, results.STATUSES[state], _is_observed(signals.task_finished))
        if error is None:
            signals.task_finished.send_robust(self.sender, task_result=result)
            return
        # Receivers find the error in sys.exc_info().
        traceback = error.__traceback__
        try:
            raise error
        except BaseException:
            error.__traceback__ = traceback
            signals.task_finished.send_robust(self.sender, task_result=result)

    def _result(self, id: str, status: TaskResultStatus, observed: bool) -> TaskResult[..., Any]:
        """Django's log lines need only what is known here. Other readers cost a query."""
        stored = results.read(id, self.alias, lambda name: self.task) if observed else None
        return stored or results.brief(self.task, id, status, self.alias)


_LOGGERS = {id(signals.log_task_started), id(signals.log_task_finished)}


def _is_observed(signal: Signal) -> bool:
    return any(key[0] not in _LOGGERS for key, *_ in signal.receivers)


@receiver(workflow_finished)
def _finished(
    sender: object, handle: Handle[Any], state: str, error: BaseException | None, **kwargs: Any
) -> None:
    if isinstance(sender, TaskWorkflow) and state in ENDED:
        sender.finished(handle.id, state, error)


def declaration(task: AnyTask) -> AnyTask:
    """The task as its module declares it, which this one may be a changed copy of."""
    declared = _loaded(task.module_path)
    return declared if declared and declared.func is task.func else task


def _loaded(name: str) -> AnyTask | None:
    module, _, attribute = name.rpartition(".")
    found = getattr(sys.modules.get(module), attribute, None)
    return found if isinstance(found, Task) and found.module_path == name else None


def imported(name: str) -> AnyTask | None:
    """Tasks often stand beside the settings, in a package that is not an installed app."""
    project = (getattr(settings, "ROOT_URLCONF", None) or settings.SETTINGS_MODULE or "").split(".")
    discovery.import_by_name(name, lambda module: module.split(".")[0] == project[0])
    return _loaded(name)


def find(name: str) -> AnyTask | None:
    if name not in registry.workflows:
        registry.discover()
        registry.discover_name(name)
    workflow = registry.workflows.get(name)
    return workflow.task if isinstance(workflow, TaskWorkflow) else None
