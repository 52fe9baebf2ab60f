from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError
from django.db.models.functions import Now

from ...api import registry
from ...models import Worker
from ...store.reports import load, warnings
from ...store.reports.counts import Count
from ...store.reports.load import Load
from . import selection
from .base import Exit, Report, Subcommand
from .display import section, table


class Status(Subcommand):
    """Show each queue's load, the workers, and what needs a person."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("queues", nargs="*", type=selection.name, metavar="QUEUE", help="Default: all.")
        add("--check", action="store_true", help="Exit with 3 if there is a warning.")

    def run(self) -> Report:
        asked = [selection.queue_name(name) for name in self.flags.queues]
        loads = [
            each for name, each in load.read(registry.queues).items() if name in (asked or [name])
        ]
        found = warnings.read(loads)
        serving = Worker.objects.filter(queues__has_any_keys=asked) if asked else Worker.objects
        workers = [
            _worker(worker)
            for worker in serving.annotate(now=Now()).order_by("host", "pid").defer("workflows")
        ]
        data = {
            "queues": [_queue(each) for each in loads],
            "workers": workers,
            "warnings": [warning._asdict() for warning in found],
        }
        lines = [
            *table([_queue_row(each) for each in loads]),
            *section("Workers", table([_worker_row(each) for each in workers]) or ["None."]),
            *section("Warnings", [warning.message for warning in found]),
        ]
        codes = ", ".join(sorted({warning.code for warning in found}))
        error = CommandError(f"There are warnings: {codes}.", returncode=Exit.WARNINGS)
        return Report(data, lines, error if found and self.flags.check else None)


def _queue(load: Load) -> dict[str, Any]:
    return {
        "name": load.queue.name,
        **vars(load.stats),
        "overrides": load.queue.overrides,
        "slots": load.slots,
        "held_back": load.held_back,
        "estimated": [
            name for name, n in vars(load).items() if isinstance(n, Count) and not n.exact
        ],
    }


def _queue_row(load: Load) -> dict[str, object]:
    limits = str(load.queue.limits) + " (overridden)" * bool(load.queue.overrides)
    return {
        "queue": load.queue.name,
        "workers": load.workers,
        "running": load.running,
        "enqueued": load.enqueued,
        "delayed": load.delayed,
        "waiting": load.waiting,
        "failed": load.failed,
        "oldest": load.oldest_wait,
        "per s": load.throughput or None,
        "drain": load.time_to_drain,
        "held back": load.held_back,
        "limits": limits,
    }


def _worker(worker: Any) -> dict[str, Any]:
    fields = ("id", "host", "pid", "version", "threads", "coroutines", "memory", "started_at")
    return {
        **{name: getattr(worker, name) for name in fields},
        "state": worker.state(worker.now),
        "queues": sorted(worker.queues),
        "heartbeat_age": worker.now - worker.heartbeat_at,
    }


def _worker_row(worker: dict[str, Any]) -> dict[str, object]:
    everything = registry.queues.keys() <= {*worker["queues"]}
    return {
        "worker": f"{worker['host']}:{worker['pid']}",
        "state": worker["state"],
        "version": worker["version"] or None,
        "threads": worker["threads"],
        "coroutines": worker["coroutines"],
        "MB": worker["memory"] and worker["memory"] // 10**6,
        "heartbeat": worker["heartbeat_age"],
        "queues": "all" if everything else ", ".join(worker["queues"]),
    }
