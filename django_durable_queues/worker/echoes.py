"""Looking once more after each hint, for what its sender has held back since."""

import math
from collections.abc import Iterable

from ..store.wake import WINDOW


class Echoes:
    """Kept apart from every other timer, because a look that comes sooner is no substitute."""

    def __init__(self) -> None:
        self.times: dict[str, float] = {}

    @property
    def next_at(self) -> float:
        return min(self.times.values(), default=math.inf)

    def due(self, heard: Iterable[str], now: float) -> list[str]:
        """Note the hints that were just heard, and return the earlier ones to act on again."""
        due = [hint for hint, at in self.times.items() if at <= now]
        for hint in due:
            del self.times[hint]
        self.times.update(dict.fromkeys(heard, now + WINDOW))
        return due
