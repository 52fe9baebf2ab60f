"""Every log line of a worker or supervisor."""

import logging
import sys
from contextlib import suppress

from ..text import printable

logger = logging.getLogger("django_durable_queues")

LEVELS = [logging.WARNING, logging.INFO, logging.DEBUG]


class TextFormatter(logging.Formatter):
    def formatException(self, exc_info: "logging._SysExcInfoType") -> str:  # noqa: N802
        # Indented, so that no error message can pass for a log line.
        text = printable(super().formatException(exc_info), keep="\n\t")
        return "\n".join(f"    {line}" for line in text.split("\n"))


def configure(verbosity: int) -> None:
    """Log to standard output, unless LOGGING already gives this logger a stream or a file."""
    if logger.level == logging.NOTSET:
        logger.setLevel(LEVELS[min(verbosity, 2)])
    inherited = logging.root.handlers if logger.propagate else []
    if not any(isinstance(h, logging.StreamHandler) for h in [*logger.handlers, *inherited]):
        handler = logging.StreamHandler(sys.stdout)
        handler.setFormatter(TextFormatter("%(asctime)s %(levelname)s [%(process)d] %(message)s"))
        logger.addHandler(handler)


def emit(level: int, message: str, *args: object, error: BaseException | None = None) -> None:
    """Log one line. A handler that raises is ignored, as there is nowhere left to report it."""
    if logger.isEnabledFor(level):
        with suppress(BaseException):
            texts = (printable(str(arg)) for arg in args)
            logger.log(level, message, *texts, exc_info=error, stacklevel=3)


def debug(message: str, *args: object) -> None:
    emit(logging.DEBUG, message, *args)


def info(message: str, *args: object) -> None:
    emit(logging.INFO, message, *args)


def warning(message: str, *args: object, error: BaseException | None = None) -> None:
    emit(logging.WARNING, message, *args, error=error)


def error(message: str, *args: object, error: BaseException | None = None) -> None:
    emit(logging.ERROR, message, *args, error=error)
