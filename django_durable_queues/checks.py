"""System checks. The API is imported only when one runs, so that `django.setup()` stays quick."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.checks import CheckMessage, Error
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections, router

from . import conf

LABEL = "durable_queues"
BACKEND = f"{__package__}.backend.DurableBackend"
EXAMPLE = {"default": {"BACKEND": BACKEND}}


def register() -> None:
    for check in (check_settings, check_task_backends, check_queues):
        checks.register(check, LABEL)
    # Django checks its backends only if something has imported django.tasks by then.
    if _task_backends() and not check_task_backends():
        import_module("django.tasks")


def check_settings(**kwargs: Any) -> list[CheckMessage]:
    try:
        alias = conf.get().database
    except ImproperlyConfigured as error:
        hint = "Correct it, or leave it out to get the default."
        return [Error(str(error), hint=hint, id=f"{LABEL}.E001")]
    if connections[alias].vendor != "postgresql":
        return [
            Error(
                f"Durable queues need PostgreSQL, but the database {alias!r} is "
                f"{connections[alias].display_name}.",
                hint="Use django.db.backends.postgresql, or name a PostgreSQL alias in "
                "DURABLE_QUEUES['DATABASE'].",
                id=f"{LABEL}.E002",
            )
        ]
    return [*_check_driver(), *_check_alias(alias), *_check_routers(alias), *_check_context()]


def _check_driver() -> Iterator[CheckMessage]:
    import psycopg

    if not psycopg.capabilities.has_pipeline():
        yield Error(
            "Workers need the pipeline mode of libpq 14 or newer, which this psycopg lacks.",
            hint='Upgrade libpq, or run: pip install "psycopg[binary]"',
            id=f"{LABEL}.E002",
        )


def _check_alias(alias: str) -> Iterator[CheckMessage]:
    config = connections[alias].settings_dict
    if primary := config["TEST"].get("MIRROR"):
        yield Error(
            f"The database {alias!r} is a replica of {primary!r}, and queues need to write.",
            hint=f"Set DURABLE_QUEUES['DATABASE'] to {primary!r}.",
            id=f"{LABEL}.E006",
        )
    if not config["AUTOCOMMIT"]:
        yield checks.Warning(
            f"Workers run bodies in autocommit on the database {alias!r}, although its AUTOCOMMIT "
            "is False.",
            hint="Where a body needs a rollback, use transaction.atomic() or @step(atomic=True).",
            id=f"{LABEL}.W002",
        )


def _check_routers(alias: str) -> Iterator[CheckMessage]:
    models = list(apps.get_app_config(LABEL).get_models())
    if not all(router.allow_migrate_model(alias, model) for model in models):
        yield Error(
            f"A router keeps the tables of {LABEL} out of the database {alias!r}, where they are "
            "used.",
            hint=f"Let allow_migrate() accept the app label {LABEL!r} there, or name the database "
            "that has them in DURABLE_QUEUES['DATABASE'].",
            id=f"{LABEL}.E007",
        )
    # Django answers "default" when no router has an opinion.
    elif routed := {router.db_for_write(model) for model in models} - {alias, DEFAULT_DB_ALIAS}:
        other = min(routed)
        yield Error(
            f"A router sends the writes of {LABEL} to the database {other!r}, but the queues are "
            f"in {alias!r}, so an enqueue would not be part of a transaction on {other!r}.",
            hint=f"Set DURABLE_QUEUES['DATABASE'] to {other!r}, or have db_for_write() return "
            f"{alias!r} for the app label {LABEL!r}.",
            id=f"{LABEL}.E008",
        )


def _check_context() -> Iterator[CheckMessage]:
    from . import carriers

    try:
        carriers.configured()
    except ImproperlyConfigured as error:
        yield Error(
            str(error),
            hint="List dotted paths of objects with capture() and restore(value), such as "
            f"{__package__}.carriers.TimeZone.",
            id=f"{LABEL}.E009",
        )


def _task_backends() -> dict[str, Any]:
    """The entries of TASKS that name this package. An older project may have a TASKS of its own."""
    tasks = getattr(settings, "TASKS", None)
    return {
        alias: each
        for alias, each in (tasks.items() if isinstance(tasks, dict) else ())
        if str(each.get("BACKEND") if isinstance(each, dict) else each).startswith(
            f"{__package__}."
        )
    }


def check_task_backends(**kwargs: Any) -> list[Error]:
    """What keeps a backend from being made. One that is made checks itself."""
    errors = []
    for alias, params in _task_backends().items():
        if not isinstance(params, dict):
            problem, hint = "must be a dict", f"Write: TASKS = {EXAMPLE}"
        elif (path := params["BACKEND"]) != BACKEND:
            problem, hint = f"names {path!r}, which is not a backend", f"Use {BACKEND!r}."
        else:
            continue
        errors.append(Error(f"TASKS[{alias!r}] {problem}.", hint=hint, id=f"{LABEL}.E010"))
    return errors


def check_queues(**kwargs: Any) -> list[Error]:
    from .api import registry

    if check_task_backends():
        return []  # No tasks module can be imported until that is put right.
    registry.discover()
    errors = [
        Error(
            f"Queue {name!r} contradicts itself: {problem}.",
            hint="Change its WorkflowQueue.",
            id=f"{LABEL}.E003",
        )
        for name, limits in registry.queues.items()
        for problem in limits.contradictions()
    ]
    for name, workflow in registry.workflows.items():
        try:
            registry.get_limits(workflow.queue)
        except LookupError as error:
            hint = "Declare its WorkflowQueue in an installed app's workflows module."
            errors.append(Error(f"Workflow {name!r}: {error}", hint=hint, id=f"{LABEL}.E004"))
    for name, (_, definition) in registry.schedules.items():
        try:
            definition()
        except ValueError as error:
            hint = "Change the options of the workflow below its @schedule."
            errors.append(Error(f"Schedule {name!r}: {error}", hint=hint, id=f"{LABEL}.E005"))
    return errors
