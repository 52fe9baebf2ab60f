"""The benchmark's rows. Each module here that has `ROWS` is a group."""

from importlib import import_module
from pkgutil import iter_modules

_modules = {each.name: import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__)}
GROUPS = {name: module.ROWS for name, module in _modules.items() if hasattr(module, "ROWS")}
ROWS = {row.name: row for rows in GROUPS.values() for row in rows}
