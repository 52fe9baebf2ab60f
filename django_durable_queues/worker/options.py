from dataclasses import dataclass, field

from ..api import registry
from ..limits import Limits

# The longest that a cancelled or timed-out body may go on before its process is given up.
GRACE = 10


@dataclass(frozen=True)
class Options:
    """The flags of `runworkers`."""

    queues: list[str] = field(default_factory=list)
    excluded_queues: list[str] = field(default_factory=list)
    processes: int = 1
    threads: int = 16
    coroutines: int = 20
    burst: bool = False
    shutdown_timeout: float = 25
    max_workflows: int | None = None
    max_memory: int | None = None
    heartbeat_file: str | None = None
    reload: bool = False
    log_format: str = "text"
    verbosity: int = 1

    @property
    def grace(self) -> float:
        return min(GRACE, self.shutdown_timeout)

    def served(self) -> dict[str, Limits]:
        return {
            name: limits
            for name, limits in registry.queues.copy().items()
            if name not in self.excluded_queues and (name in self.queues or not self.queues)
        }
