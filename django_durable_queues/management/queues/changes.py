"""Changing workflows, given by their ids or by filters."""

import sys
from abc import abstractmethod
from argparse import ArgumentParser
from collections.abc import Iterator

from django.core.management.base import CommandError

from ... import conf
from ...store import bulk, prune
from ...store.bulk import Progress, Workflows
from ...store.planner import by_index
from ..arguments import duration
from . import display, selection
from .base import Report, Subcommand, misuse


class Change(Subcommand):
    done: str
    # Which workflows it leaves alone.
    rule: str
    # Whether a person at a terminal is asked before it acts on a filter.
    asks = True

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("ids", nargs="*", type=selection.workflow_id, metavar="ID")
        add("--all", action="store_true", help="Every workflow that it applies to.")
        add("--dry-run", action="store_true", help="Only count.")
        add("--noinput", "--no-input", "--yes", action="store_true", help="Do not ask first.")
        selection.add_filters(parser)

    @abstractmethod
    def act(self, workflows: Workflows) -> Iterator[Progress]: ...

    def run(self) -> Report:
        flags, verb = self.flags, type(self).__name__
        if bool(flags.ids) == (flags.all or selection.is_filtered(flags)):
            raise misuse("Give either ids, or filters such as --queue, or --all.")
        action = self.act(selection.by_ids(flags.ids) if flags.ids else selection.filtered(flags))
        total = next(action).total
        if flags.dry_run:
            line = f"Would {verb.lower()} {display.workflows(total)}."
            return Report({"matched": total, self.done: 0}, [line])
        if total and self.asks and not (flags.ids or flags.noinput):
            self.confirm(f"{verb} {display.workflows(total)}?")
        changed = self.follow(action).changed
        lines = [f"{self.done.capitalize()} {display.workflows(changed)}."]
        error = None
        if left := (len({*flags.ids}) or total) - changed:
            message = f"Left {display.workflows(left)} alone. {self.rule}"
            # A filter may well match some that it does not apply to, but an id was meant.
            if flags.ids:
                error = CommandError(message)
            else:
                lines.append(message)
        return Report({"matched": total, self.done: changed}, lines, error)

    def confirm(self, question: str) -> None:
        if sys.stdin and sys.stdin.isatty():
            self.stderr.write(f"{question} [y/N] ", style_func=str, ending="")
            self.stderr.flush()
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise CommandError("Nothing was changed.")


class Retry(Change):
    """Run failed or cancelled workflows again, from their last checkpoints."""

    done = "retried"
    rule = "Only a failed or cancelled one can be retried."
    asks = False

    def act(self, workflows: Workflows) -> Iterator[Progress]:
        # A filter must not bring back what somebody cancelled on purpose, unless it says so.
        meant = self.flags.ids or self.flags.state
        return bulk.retry(workflows if meant else workflows.filter(state="failed"))


class Cancel(Change):
    """Cancel unfinished workflows and their descendants."""

    done = "cancelled"
    rule = "One that has ended, or is being cancelled, cannot be cancelled."

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--no-children", action="store_true", help="Spare the descendants.")

    def act(self, workflows: Workflows) -> Iterator[Progress]:
        return bulk.cancel(workflows, children=not self.flags.no_children)


class Delete(Change):
    """Delete ended workflows, with their steps, errors and messages."""

    done = "deleted"
    rule = "One that has not ended, halts a line or is needed by another cannot be deleted."

    def act(self, workflows: Workflows) -> Iterator[Progress]:
        return bulk.delete(workflows)


class Prune(Subcommand):
    """Delete the succeeded and cancelled workflows that are past RETENTION, as workers do."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--older-than", type=duration, metavar="DURATION", help="Default: RETENTION.")
        add("--dry-run", action="store_true", help="Only count.")

    def run(self) -> Report:
        age = conf.get().retention if self.flags.older_than is None else self.flags.older_than
        if age is None:
            line = "RETENTION is None, so nothing is pruned. Give --older-than."
            return Report({"matched": 0, "pruned": 0}, [line])
        old = prune.unneeded(prune.past(age))
        if self.flags.dry_run:
            with by_index():
                total = old.count()
            line = f"Would prune {display.workflows(total)}."
            return Report({"matched": total, "pruned": 0}, [line])
        total, _, pruned = self.follow(bulk.delete(old))
        while prune.prune_controls():
            pass
        return Report(
            {"matched": total, "pruned": pruned}, [f"Pruned {display.workflows(pruned)}."]
        )
