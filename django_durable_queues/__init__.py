"""Durable work queues on PostgreSQL with exact concurrency limits."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api.public import *  # noqa: F403
else:

    def __getattr__(name):
        """The API loads on first use, as Django imports this before models can be defined."""
        # `from . import conf` asks here first, too.
        is_module = name.isidentifier() and find_spec(f"{__name__}.{name}")
        if name == "__all__" or not (name.startswith("_") or is_module):
            public = import_module(".api.public", __name__)
            if name in ("__all__", *public.__all__):
                return globals().setdefault(name, getattr(public, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
