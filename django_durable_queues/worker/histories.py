"""Giving resumed workflows their checkpoints."""

from collections import defaultdict
from collections.abc import Iterable

from ..store.checkpoints import Checkpoint, histories
from ..store.connections.link import Channel
from ..store.workers import successors
from .execution import Execution


def read_histories(link: Channel, worker: str, executions: Iterable[Execution]) -> None:
    """Not a part of the claim, whose snapshot may be older than a workflow's last checkpoint."""
    if resumed := {each.id: each for each in executions if each.is_resumed}:
        found = defaultdict(list)
        rows, later = link.run([histories(resumed), successors(worker)])
        for id, *checkpoint in rows:
            found[id].append(Checkpoint(*checkpoint))
        for id, checkpoints in found.items():
            each = resumed[id]
            each.checkpoints = checkpoints
            each.superseded = any(each.queue in q and each.name in names for q, names in later)
