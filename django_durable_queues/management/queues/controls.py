"""Changing queues."""

from argparse import SUPPRESS, ArgumentParser
from contextlib import closing
from functools import partial

from django.core.management.base import CommandError
from django.utils import timezone

from ...api import registry
from ...limits import NAMES, RATES, parse_limit
from ...models import Queue
from ...quantities import to_moment
from ...store import move, queues
from ...text import suggest
from ..arguments import duration, future, typed
from . import display, selection
from .base import Report, Subcommand, misuse


def _queue(given: str) -> Queue:
    return queues.get(selection.queue_name(given), registry.queues)


class Pause(Subcommand):
    """Start nothing more on these queues. What is running goes on."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("queues", nargs="+", type=selection.name, metavar="QUEUE")
        add("--until", "--for", type=future, metavar="TIME", help="2h, or an ISO date and time.")

    def run(self) -> Report:
        until = self.flags.until
        if until and until <= timezone.now():
            raise misuse(f"--until is {display.cell(until)}, which has passed.")
        ends = {}
        for queue in [_queue(name) for name in self.flags.queues]:
            queues.pause(queue.name, queue.declared_limits, until and to_moment(until, "--until"))
            # An earlier pause may last longer.
            ends[queue.name] = _queue(queue.name).pause_ends_at
        return Report(
            [{"name": name, "paused": True, "until": end} for name, end in ends.items()],
            [
                f"Paused {name} until {display.cell(end or 'it is resumed')}."
                for name, end in ends.items()
            ],
        )


class Resume(Subcommand):
    """End the pause of these queues."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("queues", nargs="+", type=selection.name, metavar="QUEUE")

    def run(self) -> Report:
        found = [_queue(name) for name in self.flags.queues]
        for queue in found:
            queues.resume(queue.name, queue.declared_limits)
        return Report(
            [{"name": queue.name, "paused": False} for queue in found],
            [f"Resumed {queue.name}." for queue in found],
        )


@typed
def limit_name(text: str) -> str:
    name = text.strip().lower().replace("-", "_")
    if name not in NAMES:
        raise ValueError(f"{text!r} is not a limit. {suggest(name, NAMES)}")
    return name


class Limit(Subcommand):
    """Show a queue's limits, or override them until they are cleared. A deploy keeps overrides."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("queue", type=selection.name, metavar="QUEUE")
        for name in NAMES:
            add(
                f"--{name.replace('_', '-')}",
                type=typed(partial(parse_limit, name)),
                default=SUPPRESS,
                metavar="RATE" if name in RATES else "N",
                help=f"Such as {'10/s or 10/s+1000/h' if name in RATES else 10}, or none.",
            )
        meaning = "Go back to the declared value of these limits, or of all."
        add("--clear", nargs="*", type=limit_name, metavar="LIMIT", help=meaning)

    def run(self) -> Report:
        queue = _queue(self.flags.queue)
        declared = queue.declared_limits
        given = {name: value for name, value in vars(self.flags).items() if name in NAMES}
        if self.flags.clear is not None:
            if given:
                raise misuse("Give --clear or new limits, not both.")
            queues.clear_overrides(queue.name, declared, self.flags.clear)
        elif given:
            try:
                queues.override(queue.name, declared, given)
            except ValueError as error:
                raise CommandError(error) from None
        queue = _queue(queue.name)
        limits = queue.limits
        for contradiction in limits.contradictions():
            self.note(f"Note: {contradiction}.")
        rows = [
            {
                "limit": name,
                "declared": declared.text(name) or "none",
                "in force": limits.text(name) or "none",
            }
            for name in limits.names
        ]
        data = {"declared": declared, "overrides": queue.overrides, "limits": limits}
        return Report({"name": queue.name, **data}, display.table(rows))


class Move(Subcommand):
    """Carry a queue's unfinished and failed workflows over to another queue, in order."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("old", type=selection.name, metavar="OLD", help="It need no longer be declared.")
        add("new", type=selection.name, metavar="NEW")
        meaning = "How long to wait for a turn or a locked workflow. Default: 30s."
        add("--timeout", type=duration, default=30.0, metavar="DURATION", help=meaning)
        add("--dry-run", action="store_true", help="Only count.")

    def run(self) -> Report:
        old, new = selection.queue_name(self.flags.old), self.flags.new
        registry.get_limits(new)
        if old == new:
            raise misuse(f"OLD and NEW are both {old!r}.")
        if self.flags.dry_run:
            total, moved = move.unfinished().filter(queue=old).count(), 0
            line = f"Would move {display.workflows(total)} from {old} to {new}."
        else:
            with closing(move.move(old, new, registry.queues, self.flags.timeout)) as action:
                total, _, moved = self.follow(action)
            line = f"Moved {display.workflows(moved)} from {old} to {new}."
        return Report({"old": old, "new": new, "matched": total, "moved": moved}, [line])
