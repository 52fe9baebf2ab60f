"""Finding the queues and workflows that a person has typed."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection

from django.core.management.base import CommandError
from django.db.models.functions import Coalesce

from ...api import registry
from ...api.handles import parse_id
from ...models import State, WorkflowStatus
from ...store.bulk import Workflows, among
from ...store.reports import filters
from ...text import suggest, to_key
from ..arguments import past, typed

FILTERS = ("queue", "state", "name", "label", "key", "error", "since", "until")

workflow_id = typed(parse_id)
key = typed(lambda text: to_key(text, "It"))
name = typed(lambda text: to_key(text.strip(), "It"))


@typed
def states(text: str) -> list[str]:
    given = [part.strip().lower() for part in text.split(",")]
    for state in given:
        if state not in State.values:
            raise ValueError(f"{state!r} is not a state. {suggest(state, State.values)}")
    return given


def add_filters(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("filters", "A workflow must pass all of them.").add_argument
    add("--queue", action="append", type=name, help="On this queue. Repeat it for any of several.")
    add("--state", action="extend", type=states, help=f"Any of: {', '.join(State.values)}.")
    add("--name", action="append", type=name, help="Of this workflow. The name's end is enough.")
    add("--label", action="append", type=key, help="With this label. Repeat it for all of several.")
    add("--key", type=key, help="With this partition, idempotency or deduplication key.")
    add("--error", type=name, metavar="TYPE", help="Whose last error is such as ValueError.")
    for flag, side in [("--since", "at or after"), ("--until", "before")]:
        meaning = f"Ended {side} this time, or enqueued then if unfinished: 2h, or an ISO date."
        add(flag, type=past, metavar="TIME", help=meaning)


def is_filtered(flags: Namespace) -> bool:
    return any(getattr(flags, each) for each in FILTERS)


def filtered(flags: Namespace) -> Workflows:
    found = WorkflowStatus.objects.alias(
        at=Coalesce("finished_at", "created_at"), error=filters.last_error()
    )
    lookups = {
        "queue__in": [queue_name(each) for each in flags.queue or ()],
        "state__in": flags.state,
        "name__in": [alias for each in flags.name or () for alias in _names(each)],
        "error__iexact": flags.error,
        "at__gte": flags.since,
        "at__lt": flags.until,
    }
    if flags.label:
        found = found.filter(filters.labelled(*flags.label))
    if flags.key:
        found = found.filter(filters.keyed(flags.key))
    return found.filter(**{lookup: value for lookup, value in lookups.items() if value})


def by_ids(ids: Collection[str]) -> Workflows:
    found = WorkflowStatus.objects.filter(among(ids))
    if missing := {*ids} - {str(id) for id in found.values_list("id", flat=True)}:
        raise CommandError(
            f"No workflow has the id {', '.join(sorted(missing))}. It may have been pruned."
        )
    return found


def queue_name(given: str) -> str:
    """A queue that is declared here, that a worker has served, or that holds workflows."""
    known = {*registry.queues, *filters.queue_names()}
    if given in known or WorkflowStatus.objects.filter(queue=given).exists():
        return given
    raise CommandError(f"No queue is named {given!r}. {suggest(given, known)}")


def declared_name(given: str) -> str:
    """The workflow of this name, or the only one whose dotted name ends with it."""
    if given not in registry.workflows:
        registry.discover_name(given)
    known = registry.workflows
    matches = {given} & {*known} or {each for each in known if each.endswith(f".{given}")}
    if len(matches) > 1:
        raise CommandError(f"{given!r} could be any of: {', '.join(sorted(matches))}.")
    if not matches:
        short = known if "." in given else {each.rpartition(".")[2] for each in known}
        raise CommandError(f"No workflow is named {given!r}. {suggest(given, short)}")
    return matches.pop()


def _names(given: str) -> Collection[str]:
    # Rows may hold a name that no code declares any more.
    if given not in registry.workflows and WorkflowStatus.objects.filter(name=given).exists():
        return [given]
    return registry.workflows[declared_name(given)].names
