"""Transactions in which the planner is kept from choices that its estimates would mislead it to."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from . import db
from .sql import to_json

SWAP = """
SELECT key, current_setting(key), set_config(key, value, true) FROM json_each_text(%(settings)s)"""


@contextmanager
def without(*settings: str) -> Iterator[None]:
    """Turn these settings off for the block, but not for the rest of a caller's transaction."""
    nested = not db.commits_alone()
    with db.atomic():
        before = _swap(dict.fromkeys(settings, "off"))
        yield
        if nested:
            _swap(before)


def _swap(settings: dict[str, str]) -> dict[str, str]:
    rows = db.execute(SWAP, {"settings": to_json(settings)}, prepare=True)
    return {name: old for name, old, _ in rows}


def bounded() -> AbstractContextManager[None]:
    """For a read that stops early, which would be priced by the table's size and so compiled."""
    return without("jit")


def by_index() -> AbstractContextManager[None]:
    """For looking up values that are rare in a column where others are common.

    After one parent has had many children, the planner expects as many of every workflow, and
    would scan the table for each. Also for a prepared statement, whose plan may be made while
    the table is small.
    """
    return without("jit", "enable_seqscan")


def in_index_order() -> AbstractContextManager[None]:
    """For statements that are each written to walk one index and stop, as a worker's are."""
    return without("jit", "enable_seqscan", "enable_bitmapscan")
