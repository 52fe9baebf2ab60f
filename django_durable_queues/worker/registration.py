"""What a worker tells the database about itself: the queues it serves and the names it knows."""

import os
from collections.abc import Iterable

from .. import conf
from ..api import registry
from ..store import workers
from . import log
from .measures import code_version, resident_bytes
from .options import Options
from .slots import COROUTINES, THREADS


class Registration:
    def __init__(self, id: str, options: Options) -> None:
        self.id = id
        self.options = options
        self.draining = False
        self.queues: list[str] = []
        self.workflows: dict[str, registry.Runnable] = {}
        self.schedules = registry.schedules.copy()
        self.tried: set[str] = set()

    def register(self) -> bool:
        """Write the worker's row. True if it had none."""
        served, known = self.options.served(), registry.workflows.copy()
        # Known before the write, which may commit though its reply is lost.
        self.queues, self.workflows = list(served), known
        return workers.register(
            self.id,
            host=conf.get().host,
            pid=os.getpid(),
            version=code_version(),
            memory=resident_bytes(),
            threads=self.options.threads,
            coroutines=self.options.coroutines,
            draining=self.draining,
            queues={name: limits.to_json() for name, limits in served.items()},
            schedules={name: definition() for name, (_, definition) in self.schedules.items()},
            workflows={
                name: {
                    "pool": COROUTINES if workflow.is_async else THREADS,
                    "max_recoveries": workflow.max_recoveries,
                }
                for name, workflow in known.items()
            },
        )

    def learn(self, lines: Iterable[list[str]]) -> bool:
        """Try once to import each unknown name in these lines. True if it now knows more."""
        for queue, name in lines:
            may_serve = queue in self.queues or queue not in registry.queues
            if may_serve and name not in registry.workflows and name not in self.tried:
                self.tried.add(name)
                try:
                    registry.discover_name(name)
                except BaseException as error:
                    log.error("Could not import the workflow %s: %s", name, error, error=error)
                if name not in registry.workflows:
                    log.warning("Leaving %s on %s to workers that have that workflow.", name, queue)
        return len(registry.workflows) > len(self.workflows) or len(self.options.served()) > len(
            self.queues
        )
