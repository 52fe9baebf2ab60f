"""`settings.DURABLE_QUEUES`, overlaid with `DURABLE_QUEUES_<KEY>` from the environment."""

import re
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import environ
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from .parsing import parse_bytes, parse_seconds
from .quantities import to_count, to_seconds
from .text import suggest, to_name

PREFIX = "DURABLE_QUEUES_"
# What Kubernetes sets in every pod of a namespace that has a Service named durable-queues.
SERVICE_LINK = re.compile(r"_(SERVICE_HOST$|PORT(_|$))")
# PostgreSQL refuses a statement's JSON past twice this.
MAX_PAYLOAD_LIMIT = 128 * 2**20


@dataclass(frozen=True)
class Config:
    database: str = "default"
    lease: float = 30.0
    poll_interval: float = 1.0
    retention: float | None = 30 * 86400.0
    max_payload_bytes: int = 16 * 2**20
    context: tuple[str, ...] = ()
    host: str = field(default_factory=lambda: socket.gethostname())


def _database(value: object) -> str:
    alias = str(value).strip()
    if alias not in settings.DATABASES:
        raise ValueError(f"{alias!r} is not in DATABASES. {suggest(alias, settings.DATABASES)}")
    return alias


def _seconds(value: object, minimum: float) -> float:
    return to_seconds(parse_seconds(value) if isinstance(value, str) else value, "It", minimum)


def _size(value: object) -> int:
    size = parse_bytes(value) if isinstance(value, str) else value
    return to_count(size, "It", 64, MAX_PAYLOAD_LIMIT)


def _paths(value: object) -> tuple[str, ...]:
    paths = value.split(",") if isinstance(value, str) else value
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str) for path in paths):
        raise TypeError(f"It must be a list of dotted paths, not {value!r:.80}.")
    return tuple(filter(None, map(str.strip, paths)))


READERS: dict[str, Callable[[Any], Any]] = {
    "DATABASE": _database,
    "LEASE": lambda value: _seconds(value, 1),
    "POLL_INTERVAL": lambda value: _seconds(value, 0.001),
    "RETENTION": lambda value: None if str(value).strip().lower() == "none" else _seconds(value, 0),
    "MAX_PAYLOAD_BYTES": _size,
    "CONTEXT": _paths,
    "HOST": lambda value: to_name(str(value).strip(), "It"),
}


@cache
def get() -> Config:
    declared = getattr(settings, "DURABLE_QUEUES", {})
    if not isinstance(declared, dict):
        raise ImproperlyConfigured(f"DURABLE_QUEUES must be a dict, not {declared!r:.80}.")
    env = environ.Env()
    given = [(f"DURABLE_QUEUES[{key!r}]", str(key), value) for key, value in declared.items()]
    given += [
        (f"The environment variable {name}", name.removeprefix(PREFIX), env.str(name))
        for name in env.ENVIRON
        if name.startswith(PREFIX) and not SERVICE_LINK.search(name) and env.str(name).strip()
    ]
    values = {}
    for source, key, value in given:
        if key not in READERS:
            raise ImproperlyConfigured(f"{source} is not a setting. {suggest(key, READERS)}")
        try:
            values[key.lower()] = READERS[key](value)
        except (TypeError, ValueError) as error:
            raise ImproperlyConfigured(f"{source} is invalid. {error}") from None
    return Config(**values)


@receiver(setting_changed)
def _forget(setting: str, **kwargs: Any) -> None:
    if setting == "DURABLE_QUEUES":
        get.cache_clear()
