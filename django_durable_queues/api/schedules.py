"""Running workflows at the times of a cron line."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack
from zoneinfo import ZoneInfo

from django.core.exceptions import ImproperlyConfigured

from .. import arguments
from ..cron import Cron
from ..models import Schedule
from ..store import schedules
from ..store.schedules import Definition
from ..text import suggest, to_name
from . import registry
from .functions import check_arguments
from .handles import Handle
from .sharing import to_async
from .workflows import Workflow


class Options(TypedDict, total=False):
    timezone: str | ZoneInfo | None
    catch_up: Literal["latest", "all", "none"] | bool
    overlap: Literal["allow", "skip"] | bool
    args: Sequence[object]
    kwargs: Mapping[str, object]


def _choice(value: object, what: str, choices: list[str], true: str, false: str) -> str:
    text = (true if value else false) if isinstance(value, bool) else str(value).strip().lower()
    if text not in choices:
        raise ValueError(f"{what} cannot be {value!r}. Choose from: {', '.join(choices)}.")
    return text


def _define(
    workflow: Workflow[..., Any],
    cron: str,
    *,
    timezone: str | ZoneInfo | None = None,
    catch_up: str | bool = "latest",
    overlap: str | bool = "allow",
    args: Sequence[object] = (),
    kwargs: Mapping[str, object] | None = None,
) -> Callable[[], Definition]:
    """Check all but the queue now. That is checked on the call, as it may be declared later."""
    if not isinstance(workflow, Workflow):
        raise TypeError(f"{workflow!r:.80} is not a workflow. Put @schedule above @workflow.")
    if "idempotency_key" in workflow.options:
        raise ValueError("A schedule cannot have an idempotency_key, or only one tick would run.")
    if workflow.options.get("run_at") or workflow.options.get("expires_at"):
        raise ValueError("In a schedule, run_after and expires must be durations, not datetimes.")
    if isinstance(args, str | bytes) or not isinstance(args, Sequence):
        raise TypeError(f"args must be a list or a tuple, such as ({args!r:.40},).")
    try:
        check_arguments(workflow.function, 1 + len(args), tuple(kwargs or ()))
    except TypeError as error:
        raise TypeError(f"{error} A schedule passes the scheduled time first.") from None
    times = Cron.parse(cron, timezone)
    fixed = {
        "cron": times.line,
        "timezone": times.zone,
        "catch_up": _choice(catch_up, "catch_up", ["latest", "all", "none"], "all", "none"),
        "overlap": _choice(overlap, "overlap", ["allow", "skip"], "allow", "skip"),
        "arguments": arguments.encode(args, kwargs or {}),
    }
    return lambda: Definition(options=workflow.columns, **fixed)  # type: ignore[typeddict-item]


def schedule[W: Workflow[..., Any]](
    cron: str, *, name: str | None = None, **options: Unpack[Options]
) -> Callable[[W], W]:
    """Enqueue the workflow below at each tick, with the scheduled time as its first argument."""

    def declare(workflow: W) -> W:
        definition = _define(workflow, cron, **options)
        workflow.schedule_count += 1
        number = f" #{workflow.schedule_count}" if workflow.schedule_count > 1 else ""
        key = workflow.name + number if name is None else to_name(name, "A schedule's name")
        owner, _ = registry.schedules.get(key, (workflow.name, None))
        if owner != workflow.name:
            raise ImproperlyConfigured(f"Two schedules have the name {key!r}. Rename one.")
        registry.schedules[key] = workflow.name, definition
        return workflow

    return declare


def _refuse_declared(name: str) -> None:
    registry.discover()
    if name in registry.schedules:
        raise ValueError(f"The schedule {name!r} is declared in code, so change it there.")


def set_schedule(
    name: str, workflow: Workflow[..., Any], cron: str, **options: Unpack[Options]
) -> None:
    """Create or replace a schedule. It commits with the caller's transaction."""
    _refuse_declared(to_name(name, "A schedule's name"))
    schedules.put(name, _define(workflow, cron, **options)(), declared=False)


async def aset_schedule(
    name: str, workflow: Workflow[..., Any], cron: str, **options: Unpack[Options]
) -> None:
    await to_async(set_schedule)(name, workflow, cron, **options)


def delete_schedule(name: str) -> bool:
    """False if there is none of this name. What it has enqueued still runs."""
    _refuse_declared(to_name(name, "A schedule's name"))
    return schedules.delete(name)


async def adelete_schedule(name: str) -> bool:
    return await to_async(delete_schedule)(name)


def trigger_schedule(name: str) -> Handle[Any]:
    """Run a schedule's workflow now, whatever its ticks and options."""
    registry.discover()
    name = to_name(name, "A schedule's name")
    if name in registry.schedules and not Schedule.objects.filter(name=name).exists():
        schedules.put(name, registry.schedules[name][1](), declared=True)
    if id := schedules.trigger(name):
        return Handle(id, True)
    known = [*registry.schedules, *Schedule.objects.values_list("name", flat=True)[:1000]]
    raise LookupError(f"No schedule is named {name!r}. {suggest(name, known)}")


async def atrigger_schedule(name: str) -> Handle[Any]:
    return await to_async(trigger_schedule)(name)
