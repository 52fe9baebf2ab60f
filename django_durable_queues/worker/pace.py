"""Spacing out searches that have become slow.

While any transaction stays open, vacuum removes nothing, and a search from the start of a line
steps over every row that has left it since.
"""

from collections import deque

SLOW = 0.01
# A slow search is left out for this many times as long as it takes.
PATIENCE = 9


class Pace:
    def __init__(self) -> None:
        # The quickest of these counts, so that one search that had to wait changes nothing.
        self.costs = deque([0.0], maxlen=3)
        # Until when a worker that has other work should do without the search.
        self.until = 0.0

    def note(self, seconds: float, now: float) -> None:
        self.costs.append(seconds)
        cost = min(self.costs)
        self.until = now + PATIENCE * cost if cost > SLOW else 0
