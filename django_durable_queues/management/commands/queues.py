import json
import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError, ProgrammingError
from psycopg.errors import UndefinedColumn, UndefinedTable

from ...api import registry
from ...exceptions import UnknownQueue, WorkflowNotFound
from ...store import db
from ...store.move import MoveBlocked
from ...text import printable
from ..queues import SUBCOMMANDS
from ..queues.base import Exit, Report
from ..queues.display import plain

JSON_HELP = "Print the answer as JSON."


class Command(BaseCommand):
    help = "Shows and controls queues and workflows. With no subcommand, shows their status."
    # A fault elsewhere in the project must not keep an operator from pausing a queue.
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help=JSON_HELP)
        subparsers = parser.add_subparsers(dest="subcommand", metavar="SUBCOMMAND")
        for name, subcommand in SUBCOMMANDS.items():
            about = subcommand.__doc__
            # An abbreviation that works today could mean another flag tomorrow.
            own = subparsers.add_parser(name, help=about, description=about, allow_abbrev=False)
            subcommand.add_arguments(own)
            own.add_argument("--json", action="store_true", default=SUPPRESS, help=JSON_HELP)
            _accept_djangos_flags(own)

    def handle(self, *args: Any, **flags: Any) -> None:
        if flags["subcommand"] is None:
            flags |= {"subcommand": "status", "queues": [], "check": False}
        try:
            report = self.answer(Namespace(**flags))
            self.show(report, flags["json"])
            if report.error:
                raise report.error
        except CommandError as error:
            raise CommandError(printable(str(error)), returncode=error.returncode) from error
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=Exit.INTERRUPTED) from None

    def answer(self, flags: Namespace) -> Report:
        registry.discover()
        try:
            return SUBCOMMANDS[flags.subcommand](flags, self.stderr).run()
        except (UnknownQueue, WorkflowNotFound, MoveBlocked, ImproperlyConfigured) as error:
            raise CommandError(error) from error
        except OperationalError as error:
            raise CommandError(f"The database failed: {' '.join(str(error).split())}") from error
        except ProgrammingError as error:
            if isinstance(error.__cause__, UndefinedTable | UndefinedColumn):
                raise CommandError(db.missing_migrations()) from error
            raise

    def show(self, report: Report, as_json: bool) -> None:
        lines = (
            [json.dumps(plain(report.data), indent=2)] if as_json else map(printable, report.lines)
        )
        try:
            self.stdout.write("\n".join(lines))
            self.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has enough. Python would flush again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _accept_djangos_flags(parser: ArgumentParser) -> None:
    """After the subcommand too, where people put them."""
    hidden: dict[str, Any] = {"default": SUPPRESS, "help": SUPPRESS}
    parser.add_argument("-v", "--verbosity", type=int, choices=range(4), **hidden)
    for flag in ("--settings", "--pythonpath"):
        parser.add_argument(flag, **hidden)
    for flag in ("--traceback", "--no-color", "--force-color", "--skip-checks"):
        parser.add_argument(flag, action="store_true", **hidden)
