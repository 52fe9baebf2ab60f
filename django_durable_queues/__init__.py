"""Durable work queues on PostgreSQL with exact concurrency limits."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Django imports this module before models can be defined, so the API loads on first use.
        is_module = name.isidentifier() and find_spec(f"{__name__}.{name}")
        if name == "__all__" or not (name.startswith("_") or is_module):
            api = import_module(".api", __name__)
            if name in ("__all__", *api.__all__):
                return globals().setdefault(name, getattr(api, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
