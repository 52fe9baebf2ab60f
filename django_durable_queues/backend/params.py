"""Reading and checking the backend's entry in `TASKS`."""

from collections.abc import Iterator
from typing import Any

from django.core.checks import Error

from ..api.retries import Backoff, Retries
from ..quantities import to_count, to_time_limit
from ..text import suggest, to_name

KEYS = ("BACKEND", "OPTIONS", "QUEUES")
# Those of `@workflow` that a task can have.
OPTIONS = ("retries", "backoff", "retry_on", "timeout", "max_recoveries")


def read_queues(params: dict[str, Any]) -> list[str] | None:
    if (queues := params.get("QUEUES")) is None:
        return None
    if not isinstance(queues, list | tuple | set | frozenset):
        raise TypeError(f"It must be a list, not {queues!r:.80}.")
    return [to_name(getattr(queue, "name", queue), "A queue's name") for queue in queues]


def read_options(params: dict[str, Any]) -> dict[str, Any]:
    options = params.get("OPTIONS", {})
    if not isinstance(options, dict):
        raise TypeError(f"It must be a dict, not {options!r:.80}.")
    given = {str(key).lower(): value for key, value in options.items() if value is not None}
    for key in given.keys() - OPTIONS:
        raise ValueError(f"{key!r} is not an option. {suggest(key, OPTIONS)}")
    # Settings load before the apps do, so they cannot import Backoff.
    if isinstance(given.get("backoff"), dict):
        given["backoff"] = Backoff(**given["backoff"])
    Retries(given.get("retries", 0), given.get("backoff", 0), given.get("retry_on", Exception))
    to_count(given.get("max_recoveries", 0), "max_recoveries", 0)
    to_time_limit(given.get("timeout"))
    return given


def errors(alias: str, params: dict[str, Any]) -> Iterator[Error]:
    def error(key: object, problem: str, hint: str) -> Error:
        return Error(f"TASKS[{alias!r}][{key!r}] {problem}", hint=hint, id="durable_queues.E011")

    for key, read, hint in [
        ("QUEUES", read_queues, 'Give a list of names, such as ["default", "emails"].'),
        ("OPTIONS", read_options, f"Give a dict with any of: {', '.join(OPTIONS)}."),
    ]:
        try:
            read(params)
        except (TypeError, ValueError) as problem:
            yield error(key, f"is invalid. {problem}", hint)
    for key in params.keys() - KEYS:
        yield error(key, "is not a setting of DurableBackend.", suggest(str(key), KEYS))
