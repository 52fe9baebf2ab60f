"""The entry point of a worker process."""

import atexit
import gc
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any, NoReturn

import django
from django.conf import settings

# How long exit handlers may take.
PATIENCE = 6


def main(setup: dict[str, Any]) -> NoReturn:
    # The supervisor decides when to stop. Unlike SIG_IGN, a handler is not inherited by the
    # subprocesses of bodies.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    # Loading makes little garbage. `run` turns the collector on again.
    gc.disable()
    status = 1
    try:
        status = _run(setup)
        # Mail, Sentry and tracing send what they still hold from their exit handlers.
        threading.Timer(PATIENCE, os._exit, [status]).start()
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
    finally:
        # An ordinary exit would wait for threads that bodies left behind. With no memory left,
        # any of the above can fail.
        os._exit(status)


def _run(setup: dict[str, Any]) -> int:
    try:
        for alias, name in setup["databases"].items():
            settings.DATABASES[alias]["NAME"] = name
        django.setup()

        from .process import run

        run(setup)
    except BaseException:
        traceback.print_exc()
        return 1
    return 0
