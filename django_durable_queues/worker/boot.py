"""The entry point of a worker process."""

import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any, NoReturn

import django
from django.conf import settings


def main(setup: dict[str, Any]) -> NoReturn:
    # The supervisor decides when to stop. Unlike SIG_IGN, a handler is not inherited by the
    # subprocesses of bodies.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    status = 0
    try:
        for alias, name in setup["databases"].items():
            settings.DATABASES[alias]["NAME"] = name
        django.setup()

        from .process import run

        run(setup)
    except BaseException:
        traceback.print_exc()
        status = 1
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    # An ordinary exit would wait for threads that bodies left behind.
    os._exit(status)
