"""Transactions in which the planner is kept from choices that its estimates would mislead it to."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from . import db

SWAP = """
SELECT key, current_setting(key), set_config(key, value, true) FROM json_each_text(%(settings)s)"""


@contextmanager
def without(*settings: str) -> Iterator[None]:
    """Turn these settings off for the block, but not for the rest of a caller's transaction."""
    nested = not db.connection().get_autocommit()
    with db.atomic():
        before = _swap(dict.fromkeys(settings, "off"))
        yield
        if nested:
            _swap(before)


def _swap(settings: dict[str, str]) -> dict[str, str]:
    return {name: old for name, old, _ in db.execute(SWAP, {"settings": db.to_json(settings)})}


def bounded() -> AbstractContextManager[None]:
    """For a read that stops early, which would be priced by the table's size and so compiled."""
    return without("jit")


def by_index() -> AbstractContextManager[None]:
    """For looking up values that are rare in a column where others are common.

    After one parent has had many children, the planner expects as many of every workflow, and
    would scan the table for each.
    """
    return without("jit", "enable_seqscan")
