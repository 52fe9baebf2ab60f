"""Packages whose names are imported when they are first used."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec


def exports(package: str, source: str) -> Callable[[str], object]:
    """A `__getattr__` that gives the package what is in the `__all__` of the source module."""

    def get(name: str) -> object:
        is_module = name.isidentifier() and find_spec(f"{package}.{name}")
        if name == "__all__" or not (name.startswith("_") or is_module):
            module = import_module(source)
            if name in ("__all__", *module.__all__):
                return vars(sys.modules[package]).setdefault(name, getattr(module, name))
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get
