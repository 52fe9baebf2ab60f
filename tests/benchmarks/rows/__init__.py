"""The benchmark's rows. Each module here that has `ROWS` is a group, and `headline` is a choice."""

from importlib import import_module
from pkgutil import iter_modules

HEADLINE = [
    *("noop-def", "noop-def-16", "noop-async", "noop-async-1000", "orm-persistent", "serial"),
    *("limited", "steps-def", "latency", "enqueue-single", "enqueue-bulk", "idle"),
]

_modules = {each.name: import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__)}
_groups = {name: module.ROWS for name, module in _modules.items() if hasattr(module, "ROWS")}
ROWS = {row.name: row for rows in _groups.values() for row in rows}
GROUPS = {"headline": [ROWS[name] for name in HEADLINE], **_groups}
