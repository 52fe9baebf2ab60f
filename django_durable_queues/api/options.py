"""The options of `Workflow.using`: reading each, and refusing those that do not go together."""

import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, TypedDict
from uuid import UUID

from ..quantities import Duration, to_count, to_moment, to_seconds, to_time_limit
from ..store.enqueue import Options, moment_options
from ..text import suggest, to_key
from .queues import WorkflowQueue, queue_name

MAX_LABELS = 32


class Using(TypedDict, total=False):
    queue: WorkflowQueue | str | None
    priority: int | None
    run_after: Duration | datetime | None
    idempotency_key: str | int | UUID | None
    partition_key: str | int | UUID | None
    dedup_key: str | int | UUID | None
    debounce: Duration | None
    timeout: Duration | None
    expires: Duration | datetime | None
    labels: Iterable[str] | Mapping[str, str | int | UUID] | None


def _labels(given: Any) -> list[str]:
    if isinstance(given, Mapping):
        given = [
            f"{to_key(k, 'A label')}={to_key(v, f'The label {k!r}')}" for k, v in given.items()
        ]
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        given = [given]
    labels = sorted({to_key(label, "A label") for label in given})
    if len(labels) > MAX_LABELS:
        raise ValueError(f"A workflow takes at most {MAX_LABELS} labels, not {len(labels)}.")
    return labels


READERS: dict[str, Callable[[Any], Options]] = {
    "queue": lambda value: {"queue": queue_name(value)},
    "priority": lambda value: {"priority": to_count(value, "priority", -100, 100)},
    "run_after": lambda value: moment_options("run", to_moment(value, "run_after")),
    "idempotency_key": lambda value: {"idempotency_key": to_key(value, "idempotency_key")},
    "partition_key": lambda value: {"partition_key": to_key(value, "partition_key")},
    "dedup_key": lambda value: {"dedup_key": to_key(value, "dedup_key")},
    "debounce": lambda value: {"debounce": to_seconds(value, "debounce", 0.001)},
    "timeout": lambda value: {"timeout": to_time_limit(value)},
    "expires": lambda value: moment_options("expires", to_moment(value, "expires")),
    "labels": lambda value: {"labels": _labels(value)},
}


def read(given: Mapping[str, object]) -> Options:
    options: Options = {}
    for name, value in given.items():
        if name not in READERS:
            raise TypeError(f"using() has no option {name!r}. {suggest(name, READERS)}")
        if value is not None:
            options |= READERS[name](value)
    return options


def settle(options: Options, partitioned: bool) -> Options:
    """Check the options together, which only an enqueue can: `using` may be called again."""
    queue = options["queue"]
    if partitioned and "partition_key" not in options:
        raise ValueError(f"Queue {queue!r} has limits per key, so using() needs a partition_key.")
    if "partition_key" in options and not partitioned:
        raise ValueError(
            f"partition_key would have no effect on queue {queue!r}, which declares neither "
            "partition_concurrency nor partition_rate_limit."
        )
    if "idempotency_key" in options and "dedup_key" in options:
        raise ValueError(
            "Give idempotency_key or dedup_key, not both: they could match two workflows."
        )
    if "debounce" in options:
        if "dedup_key" not in options:
            raise ValueError("debounce needs a dedup_key, which says what calls to merge.")
        if "run_at" in options:
            raise ValueError(
                "Give debounce or run_after, not both: each sets when the workflow is due."
            )
        options = options | moment_options("run", options["debounce"])
    if "run_at" in options and "expires_at" in options:
        now = time.time()
        if _timestamp(options, "expires", now) <= _timestamp(options, "run", now):
            raise ValueError(
                "expires must be later than run_after or debounce, or nothing would run."
            )
    return options


def _timestamp(options: Options, prefix: str, now: float) -> float:
    at = options[f"{prefix}_at"]
    return datetime.fromisoformat(at).timestamp() if at else now + options[f"{prefix}_in"]
