"""What the subcommands share."""

import time
from abc import ABC, abstractmethod
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from django.core.management.base import CommandError, OutputWrapper

from ...store.bulk import Progress

PROGRESS_INTERVAL = 1.0


class Exit(IntEnum):
    FAILED = 1
    # As argparse exits.
    USAGE = 2
    WARNINGS = 3
    TIMEOUT = 4
    INTERRUPTED = 130


class Report(NamedTuple):
    """One answer in two forms. `error` is raised once it has been printed."""

    data: object
    lines: Sequence[str]
    error: CommandError | None = None


def misuse(message: str) -> CommandError:
    return CommandError(message, returncode=Exit.USAGE)


class Subcommand(ABC):
    """A subclass's docstring is its help."""

    def __init__(self, flags: Namespace, stderr: OutputWrapper) -> None:
        self.flags = flags
        self.stderr = stderr

    @classmethod
    @abstractmethod
    def add_arguments(cls, parser: ArgumentParser) -> None: ...

    @abstractmethod
    def run(self) -> Report: ...

    def note(self, line: str) -> None:
        """Apart from the answer, so that a pipe gets only that."""
        if self.flags.verbosity:
            self.stderr.write(line, style_func=str)
            self.stderr.flush()

    def follow(self, action: Iterator[Progress]) -> Progress:
        """Run a bulk action to its end, and tell how far it is if it has several batches."""
        progress, tell_at = Progress(), 0.0
        try:
            for progress in action:
                if 0 < progress.seen < progress.total and time.monotonic() >= tell_at:
                    tell_at = time.monotonic() + PROGRESS_INTERVAL
                    share = progress.seen / progress.total
                    self.note(f"{progress.seen:,} of {progress.total:,} ({share:.0%})")
        except KeyboardInterrupt:
            raise CommandError(
                f"Interrupted after {progress.seen:,} of {progress.total:,}. What is done stays "
                "done, so run the command again for the rest.",
                returncode=Exit.INTERRUPTED,
            ) from None
        return progress
