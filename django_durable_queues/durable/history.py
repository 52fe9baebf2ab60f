"""The checkpoints that earlier executions left, and how far this one has replayed them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from ..store.checkpoints import Checkpoint


class Site(NamedTuple):
    """One call in a body. It is the same in each replay, whatever other calls come and go."""

    branch: str
    name: str
    call: str

    def __str__(self) -> str:
        number, _, key = self.call.partition(" ")
        where = f" in the task {self.branch}" if self.branch else ""
        return f"{self.name} (call {number}{f' with the key {key!r}' if key else ''}{where})"


class Past:
    """What is recorded of one call."""

    __slots__ = ("cut_off", "fingerprint", "number", "outcome", "pauses", "site")

    def __init__(self, site: Site, fingerprint: str) -> None:
        self.site = site
        self.fingerprint = fingerprint
        self.pauses: list[Checkpoint] = []
        self.outcome: Checkpoint | None = None
        # The place of its last checkpoint in the history.
        self.number = 0
        # Whether the last that is known of it is that the body cancelled it.
        self.cut_off = False

    @property
    def is_open_wait(self) -> bool:
        return not self.outcome and not self.pauses[0].error


class History:
    def __init__(self, checkpoints: Sequence[Checkpoint]) -> None:
        self.size = self.last = len(checkpoints)
        self.unvisited: dict[tuple[str, str, str], Past] = {}
        self.names = {checkpoint.name for checkpoint in checkpoints}
        # The highest place that any call so far had.
        self.reached = 0
        # The place of the last checkpoint that is more than a cancel.
        self.went_on = 0
        for number, checkpoint in enumerate(checkpoints, 1):
            if not (past := self.unvisited.get(key := checkpoint[:3])):
                past = self.unvisited[key] = Past(Site(*key), checkpoint.fingerprint)
            past.number = number
            past.cut_off = bool(checkpoint.part and checkpoint.error and checkpoint.due is None)
            if not past.cut_off:
                self.went_on = number
            if checkpoint.part:
                past.pauses.append(checkpoint)
            else:
                past.outcome = checkpoint

    def visit(self, site: Site, aliases: Iterable[str], fingerprint: str) -> Past:
        for name in (site.name, *aliases) if self.unvisited else ():
            if past := self.unvisited.pop((site.branch, name, site.call), None):
                self.reached = max(self.reached, past.number)
                return past
        return Past(site, fingerprint)

    @property
    def replaying(self) -> bool:
        """Whether the body has yet to get as far as it did before."""
        return self.size == self.last and self.reached < self.last

    @cached_property
    def _ahead(self) -> list[Past]:
        ended = (past for past in self.unvisited.values() if past.outcome)
        return sorted(ended, key=lambda past: -past.number)

    def has_unvisited_before(self, number: int) -> bool:
        """Whether a call that ended earlier than this place has yet to be made again."""
        while self._ahead and self._ahead[-1].site not in self.unvisited:
            self._ahead.pop()
        return bool(self._ahead) and self._ahead[-1].number < number

    def went_past(self, branch: str, number: int) -> bool:
        """Whether an earlier execution went on in this branch from the given place."""
        return any(
            (past.number > number or past.is_open_wait) and past.site.branch.startswith(branch)
            for past in self.unvisited.values()
        )

    def missed_wait(self) -> Site | None:
        """A wait that was in progress, and that this execution has not come back to."""
        return next((past.site for past in self.unvisited.values() if past.is_open_wait), None)
