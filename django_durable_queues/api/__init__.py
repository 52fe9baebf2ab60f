"""The API. It loads on first use, so that the admin can import one module without the rest."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .public import *  # noqa: F403
else:
    __getattr__ = exports(__name__, f"{__name__}.public")
