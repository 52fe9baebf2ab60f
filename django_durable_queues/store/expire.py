"""Cancelling the workflows that were not started in time."""

from . import db
from .finish import cancelling_unstarted
from .sql import NOW
from .wake import SURVEY, wake

BATCH = 1000

EXPIRE = cancelling_unstarted(f"expires_at <= {NOW} ORDER BY expires_at LIMIT {BATCH}")


def expire() -> int:
    """Cancel a batch of them, and return its size."""
    if count := len(db.execute(EXPIRE)):
        wake([SURVEY])
    return count
