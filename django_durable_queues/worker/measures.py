"""What a worker reports about its own process."""

import hashlib
import inspect
import resource
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from django.apps import apps

from ..api import registry

STATM = Path("/proc/self/statm")


def resident_bytes() -> int:
    """The memory in use now or, on a system that does not tell, at its peak."""
    try:
        return int(STATM.read_bytes().split()[1]) * resource.getpagesize()
    except OSError:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024


@cache
def code_version() -> str:
    """A digest of the apps that declare workflows, which is the same wherever they are put."""
    sources: set[Path] = set()
    functions = [inspect.unwrap(each.function) for each in registry.workflows.copy().values()]
    for module, file in {(each.__module__, each.__code__.co_filename) for each in functions}:
        app = apps.get_containing_app_config(module)
        sources.add(Path(app.path if app else file))
    digests = []
    for source in sources:
        for file in source.rglob("*.py") if source.is_dir() else [source]:
            with suppress(OSError):
                digests.append(hashlib.sha256(file.read_bytes()).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:8]
