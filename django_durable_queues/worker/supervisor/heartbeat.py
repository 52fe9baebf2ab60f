"""The file whose age tells a liveness probe that the supervisor has a worker."""

import time
from contextlib import suppress
from pathlib import Path

from .. import log

INTERVAL = 1.0


class HeartbeatFile:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.touch_at = 0.0
        self.failing = False

    def beat(self) -> None:
        if (now := time.monotonic()) < self.touch_at:
            return
        self.touch_at = now + INTERVAL
        try:
            self.path.touch()
        except OSError as error:
            if not self.failing:
                log.warning("Could not touch the heartbeat file: %s", error)
            self.failing = True
        else:
            self.failing = False

    def remove(self) -> None:
        with suppress(OSError):
            # One with content is somebody's own file, named by mistake.
            if not self.path.stat().st_size:
                self.path.unlink()
