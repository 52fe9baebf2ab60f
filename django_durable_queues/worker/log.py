"""Every log line of a worker or supervisor."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime

from ..durable.run import scope
from ..text import printable, shorten
from . import mail

logger = logging.getLogger("django_durable_queues")

LEVELS = [logging.WARNING, logging.INFO, logging.DEBUG]
TEXT = logging.Formatter("%(asctime)s %(levelname)s [%(process)d] %(message)s")
MAX_ARGUMENT = 1000
MAX_TRACEBACK = 50_000
# What a record about one workflow carries besides its message.
FIELDS = ("workflow", "workflow_id", "queue", "attempt", "state")

_about: ContextVar[Mapping[str, object] | None] = ContextVar("about", default=None)


class JsonFormatter(logging.Formatter):
    """One line of ASCII for each record. What a body logs names the body's workflow."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if here := scope.get():
            line |= {"workflow_id": here.run.id, "attempt": here.run.attempt}
        line |= {name: getattr(record, name) for name in FIELDS if hasattr(record, name)}
        if record.exc_info:
            line["traceback"] = _traceback(record)
        return json.dumps(line, default=str)


def _traceback(record: logging.LogRecord) -> str:
    """Formatting is most of what a failure costs, so a text that was stored is used again."""
    stored: str = getattr(record, "stored_traceback", "").rstrip()
    assert record.exc_info
    return stored or shorten(TEXT.formatException(record.exc_info), MAX_TRACEBACK)


def _escape_traceback(record: logging.LogRecord) -> bool:
    """For any handler's formatter. Indented, so that no error message can pass for a log line."""
    if record.exc_info:
        lines = printable(_traceback(record), keep="\n\t").split("\n")
        record.exc_text = "\n".join(f"    {line}" for line in lines)
    return True


logger.addFilter(_escape_traceback)


def configure(verbosity: int, format: str = "text") -> None:
    """Log to standard output, unless LOGGING already gives this logger a stream or a file."""
    if logger.level == logging.NOTSET:
        logger.setLevel(LEVELS[min(verbosity, 2)])
    handlers = [*logger.handlers, *(logging.root.handlers if logger.propagate else [])]
    if not any(isinstance(handler, logging.StreamHandler) for handler in handlers):
        handler = logging.StreamHandler(sys.stdout)
        handler.setFormatter(TEXT)
        logger.addHandler(handler)
    mail.connect(logger, handlers)
    if format == "json":
        for each in _console_handlers():
            each.setFormatter(JsonFormatter())


def _console_handlers() -> Iterator[logging.Handler]:
    """Every logger's, since one line in another format breaks whatever reads the output."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = [handler for each in loggers for handler in getattr(each, "handlers", ())]
    for handler in filter(None, [*handlers, logging.lastResort]):
        if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
            yield handler


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Put these of the `FIELDS`, and `stored_traceback`, on the records that are logged inside."""
    token = _about.set(fields)
    try:
        yield
    finally:
        _about.reset(token)


def emit(level: int, message: str, *args: object, error: BaseException | None = None) -> None:
    """Log one line. A handler that raises is ignored, as there is nowhere left to report it."""
    if logger.isEnabledFor(level):
        with suppress(BaseException):
            texts = (printable(shorten(str(arg), MAX_ARGUMENT)) for arg in args)
            logger.log(level, message, *texts, exc_info=error, extra=_about.get(), stacklevel=3)


def debug(message: str, *args: object) -> None:
    emit(logging.DEBUG, message, *args)


def info(message: str, *args: object) -> None:
    emit(logging.INFO, message, *args)


def warning(message: str, *args: object, error: BaseException | None = None) -> None:
    emit(logging.WARNING, message, *args, error=error)


def error(message: str, *args: object, error: BaseException | None = None) -> None:
    emit(logging.ERROR, message, *args, error=error)
