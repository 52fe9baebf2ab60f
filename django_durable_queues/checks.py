"""System checks."""

from typing import Any

from django.core.checks import Error
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from . import conf
from .api import registry


def check_settings(**kwargs: Any) -> list[Error]:
    try:
        alias = conf.get().database
    except ImproperlyConfigured as error:
        return [Error(str(error), id="durable_queues.E001")]
    if connections[alias].vendor != "postgresql":
        return [
            Error(
                f"Durable queues need PostgreSQL, but the database {alias!r} is "
                f"{connections[alias].display_name}.",
                hint="Use django.db.backends.postgresql, or name a PostgreSQL alias in "
                "DURABLE_QUEUES['DATABASE'].",
                id="durable_queues.E002",
            )
        ]
    return []


def check_queues(**kwargs: Any) -> list[Error]:
    registry.discover()
    errors = [
        Error(f"Queue {name!r} contradicts itself: {problem}.", id="durable_queues.E003")
        for name, limits in registry.queues.items()
        for problem in limits.contradictions()
    ]
    for name, workflow in registry.workflows.items():
        try:
            registry.get_limits(workflow.queue)
        except LookupError as error:
            errors.append(Error(f"Workflow {name!r}: {error}", id="durable_queues.E004"))
    for name, (_, definition) in registry.schedules.items():
        try:
            definition()
        except ValueError as error:
            errors.append(Error(f"Schedule {name!r}: {error}", id="durable_queues.E005"))
    return errors
