"""The benchmark's rows. Each module here that has `ROWS` is a group, and `headline` is a choice."""

from importlib import import_module
from pkgutil import iter_modules

# Each with its label in the chart.
HEADLINE = {
    "noop-def": "No-op def, 100 slots",
    "noop-def-16": "No-op def, 16 slots",
    "noop-async": "No-op async def, 100 slots",
    "noop-async-1000": "No-op async def, 1,000 slots",
    "orm-persistent": "One ORM query",
    "serial": "concurrency=1",
    "limited": "concurrency=10, slots busy",
    "steps-def": "Step checkpoints",
    "latency": "Enqueue to start",
    "enqueue-single": "Single enqueue",
    "enqueue-bulk": "Bulk enqueue",
    "idle": "Idle",
}

_modules = {each.name: import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__)}
_groups = {name: module.ROWS for name, module in _modules.items() if hasattr(module, "ROWS")}
ROWS = {row.name: row for rows in _groups.values() for row in rows}
GROUPS = {"headline": [ROWS[name] for name in HEADLINE], **_groups}
