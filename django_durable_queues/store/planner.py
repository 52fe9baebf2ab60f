"""Keeping the planner to the indexes where a column's statistics mislead it."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import db


@contextmanager
def by_index() -> Iterator[None]:
    """A transaction for looking up values that are rare in a column where others are common.

    After one parent has had many children, the planner expects as many of every workflow, and
    would scan the table for each. It would also compile statements that it prices so high.
    """
    with db.atomic():
        db.execute(
            "SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
        )
        yield
        # The caller's own transaction may go on.
        db.execute("SET LOCAL enable_seqscan TO DEFAULT")
