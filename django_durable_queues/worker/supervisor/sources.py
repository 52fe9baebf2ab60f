"""Noticing edits to the project's code, for `--reload`."""

import site
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

INTERVAL = 0.5


class Sources:
    """Every Python file in the loaded packages, but for Python's own and the installed ones."""

    def __init__(self) -> None:
        installed = [sysconfig.get_path("stdlib"), site.getusersitepackages()]
        installed += site.getsitepackages()
        paths = {
            Path(path).absolute()
            for name, module in sys.modules.copy().items()
            if "." not in name
            for path in getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
            if path
        }
        self.roots = [path for path in paths if not any(map(path.is_relative_to, installed))]
        self.times = self._read()
        self.look_at = 0.0

    def changed(self) -> Path | None:
        """A file that was edited, added or removed since the last call."""
        if time.monotonic() < self.look_at:
            return None
        before, self.times = self.times, self._read()
        self.look_at = time.monotonic() + INTERVAL
        return min((path for path, _ in before ^ self.times), default=None)

    def _read(self) -> set[tuple[Path, int]]:
        times = set()
        for root in self.roots:
            with suppress(OSError):
                for path in root.rglob("*.py") if root.is_dir() else [root]:
                    # An editor's lock file may be a link to nothing.
                    with suppress(OSError):
                        times.add((path, path.stat().st_mtime_ns))
        return times
