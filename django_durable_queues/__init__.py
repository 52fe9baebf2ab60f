"""Durable work queues on PostgreSQL with exact concurrency limits."""

from typing import TYPE_CHECKING

from .lazy import exports

if TYPE_CHECKING:
    from .api.public import *  # noqa: F403
else:
    # Django imports this module before models can be defined, so the API loads on first use.
    __getattr__ = exports(__name__, f"{__name__}.api.public")
