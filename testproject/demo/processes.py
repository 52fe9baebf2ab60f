"""Run `manage.py` commands in the background, for no longer than the demo lives."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

MANAGE = Path(__file__).resolve().parent.parent / "manage.py"

# SIGTERM goes to the command's group when its input closes, even if the demo itself was killed.
UNTIL_INPUT_CLOSES = 'exec 3<&0; (read _ <&3; kill 0) & exec "$@" </dev/null 3<&-'


@contextmanager
def background(*arguments: str, log: IO[str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(
        ["/bin/sh", "-c", UNTIL_INPUT_CLOSES, "sh", sys.executable, "-u", MANAGE, *arguments],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        # Ctrl-C then reaches only the demo, which stops the workers before their database.
        start_new_session=True,
    )
    try:
        yield process
    finally:
        # Not `with process`, which does not wait after a KeyboardInterrupt.
        process.communicate()
