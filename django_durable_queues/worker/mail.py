"""Mailing errors to `ADMINS`, which Django by itself does only for its own logger."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from threading import Thread

from django.conf import settings
from django.db import connections
from django.utils.log import AdminEmailHandler

from ..durable.run import scope

# A backlog can fail thousands of times a second, so a process sends this many in a window at most.
MAX_MAILS = 10
WINDOW = 600
# How long an exit waits for the mail server.
PATIENCE = 5
TASKS = "django.tasks"


class Mailer(logging.Handler):
    """Sends on other threads, so that a slow mail server delays no claim and no lease."""

    def __init__(self, target: logging.Handler) -> None:
        super().__init__(target.level)
        self.target = target
        self.sent: deque[tuple[float, Thread]] = deque(maxlen=MAX_MAILS)

    def emit(self, record: logging.LogRecord) -> None:
        now = time.monotonic()
        if len(self.sent) < MAX_MAILS or now - self.sent[0][0] > WINDOW:
            thread = Thread(target=self.send, args=[copy(record)], daemon=True)
            thread.start()
            self.sent.append((now, thread))

    def send(self, record: logging.LogRecord) -> None:
        with suppress(Exception):
            self.target.handle(record)
        # The report reads the traceback's variables, and a queryset among them connects.
        connections.close_all()

    def flush(self) -> None:
        deadline = time.monotonic() + PATIENCE
        for _, thread in self.sent:
            thread.join(deadline - time.monotonic())


def connect(logger: logging.Logger, present: Sequence[logging.Handler]) -> None:
    """Mail this logger's errors as Django's are, unless LOGGING has chosen its handlers."""
    djangos = logging.getLogger("django").handlers
    mails = any(isinstance(each, AdminEmailHandler | Mailer) for each in present)
    if not (mails or _has_chosen_handlers(logger.name)):
        for handler in djangos:
            if isinstance(handler, AdminEmailHandler):
                logger.addHandler(Mailer(handler))
    if not _has_chosen_handlers(TASKS):
        for handler in [*djangos, *logging.root.handlers]:
            if isinstance(handler, AdminEmailHandler):
                handler.addFilter(_is_no_repeat)


def _has_chosen_handlers(name: str) -> bool:
    return "handlers" in (settings.LOGGING or {}).get("loggers", {}).get(name, {})


def _is_no_repeat(record: logging.LogRecord) -> bool:
    """Django logs a failed task after the worker has. Inside a body it is another backend's."""
    return record.name != TASKS or scope.get() is not None
