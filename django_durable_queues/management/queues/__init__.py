"""The subcommands of `manage.py queues`. Each returns a `Report`, and prints only its progress."""

from .base import Subcommand
from .changes import Cancel, Delete, Prune, Retry
from .controls import Limit, Move, Pause, Resume
from .enqueue import Enqueue
from .status import Status
from .workflows import List, Show, Why

SUBCOMMANDS: dict[str, type[Subcommand]] = {
    "status": Status,
    "why": Why,
    "list": List,
    "show": Show,
    "enqueue": Enqueue,
    "pause": Pause,
    "resume": Resume,
    "limit": Limit,
    "retry": Retry,
    "cancel": Cancel,
    "move": Move,
    "delete": Delete,
    "prune": Prune,
}
