"""The claim's rules, in its order. Each says whether it holds a workflow back."""

from collections import Counter
from collections.abc import Callable
from typing import Literal

from ...models import ENDED
from ...store.reports.situation import Entry, Process, Situation
from .messages import Messages

type Code = Literal[
    "paused",
    "no_worker",
    "unknown_workflow",
    "concurrency",
    "worker_concurrency",
    "host_concurrency",
    "partition_concurrency",
    "rate_limit",
    "behind",
    "workers_busy",
    "delayed",
    "waiting",
    "ready",
    "running",
    "ended",
]


type Finding = tuple[Code, str] | None


def _not_in_line(s: Situation, say: Messages) -> Finding:
    state, due_at = s.workflow.state, s.workflow.due_at
    if state in ENDED:
        return "ended", say.ended()
    if state == "running":
        return "running", say.running()
    # Once it is due it is as good as in line, though only a worker will move it there.
    if state == "enqueued" or (due_at is not None and due_at <= s.now):
        return None
    besides = f" {found[1]}" if (found := _unserved(s, say)) else ""
    if state == "delayed":
        return "delayed", say.delayed() + besides
    return "waiting", say.waiting() + besides


def _paused(s: Situation, say: Messages) -> Finding:
    return ("paused", say.paused(s.paused_until)) if s.paused_until else None


def _serving(s: Situation) -> list[Process]:
    return [worker for worker in s.workers if worker.serves and worker.live and not worker.draining]


def _unserved(s: Situation, say: Messages) -> Finding:
    if not (serving := _serving(s)):
        return "no_worker", say.no_worker()
    if not any(s.workflow.name in worker.pools for worker in serving):
        return "unknown_workflow", say.unknown_workflow(serving)
    return None


def _out_of_turn(s: Situation, say: Messages) -> Finding:
    turn = s.turn
    # The next after a running workflow lacks only its slot, which the following rule reports.
    if turn is None or turn.id == s.workflow.id or (turn.state == "running" and not s.ahead):
        return None
    known = any(turn.name in worker.pools for worker in _serving(s))
    return "behind", say.behind_turn(turn, known)


def _on_queue(s: Situation) -> list[Entry]:
    return [each for each in s.running if each.queue == s.workflow.queue]


def _no_shared_slot(s: Situation, say: Messages) -> Finding:
    if s.key_room is not None and s.key_room <= 0:
        holders = [each for each in _on_queue(s) if each.key == s.workflow.key]
        return "partition_concurrency", say.partition_concurrency(holders)
    if s.room is not None and s.room <= 0:
        return "concurrency", say.concurrency(_on_queue(s))
    return None


def _no_budget(s: Situation, say: Messages) -> Finding:
    own, of_key = s.budget.opens or 0, s.key_budget.opens or 0
    if own or of_key:
        return "rate_limit", say.rate_limit(max(own, of_key), of_key=of_key > own)
    return None


def _no_worker_slot(s: Situation, say: Messages) -> Finding:
    name, limit = s.workflow.name, s.limits.worker_concurrency
    able = {worker.id: worker for worker in _serving(s) if name in worker.pools}
    in_pool = [
        each
        for each in s.running
        if (worker := able.get(each.worker or ""))
        and worker.pools.get(each.name) == worker.pools[name]
    ]
    pool_use = Counter(each.worker for each in in_pool)
    queue_use = Counter(each.worker for each in _on_queue(s))
    free = 0
    full: set[str] = set()
    for id, worker in able.items():
        rooms = {
            "host": worker.host_room,
            "worker": limit and limit - queue_use[id],
            "pool": worker.sizes[worker.pools[name]] - pool_use[id],
        }
        full.update(bound for bound, room in rooms.items() if room is not None and room <= 0)
        free += max(0, _least(*rooms.values()))
    if free:
        room = _least(free, s.room, s.key_room, s.budget.starts, s.key_budget.starts)
        # Those of its own name can run wherever it can, so they are sure to go first.
        if s.alike_ahead >= room and not s.limits.ordered:
            return "behind", say.behind(room)
        return None
    if "host" in full:
        return "host_concurrency", say.host_concurrency(_on_queue(s))
    if "worker" in full:
        return "worker_concurrency", say.worker_concurrency(_on_queue(s))
    return "workers_busy", say.workers_busy(list(able.values()), in_pool)


def _least(*rooms: int | None) -> int:
    return min(room for room in rooms if room is not None)


RULES: list[Callable[[Situation, Messages], Finding]] = [
    _not_in_line,
    _paused,
    _unserved,
    _out_of_turn,
    _no_shared_slot,
    _no_budget,
    _no_worker_slot,
    lambda s, say: ("ready", say.ready()),
]
