"""The load of one queue or of all, as the pages show it."""

from collections.abc import Collection
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from ... import readable
from ...api import registry
from ...models import Queue, State, Worker, WorkflowStatus
from ...store.reports import warnings
from ...store.reports.counts import Count
from ...store.reports.load import Load
from ...store.reports.load import read as read_loads
from ...store.reports.usage import MAX_KEYS, Usage
from .. import display
from ..base import ReadOnlyAdmin

# For each code of what holds a queue back: the badge's kind and its text.
HELD_BACK = {
    "paused": ("draining", _("paused")),
    "no_worker": ("expired", _("no worker")),
    "unknown_workflow": ("expired", _("unknown workflow")),
    "halted": ("expired", _("halted")),
    "concurrency": ("running", _("at its limit")),
    "worker_concurrency": ("running", _("at each worker's limit")),
    "host_concurrency": ("running", _("at each host's limit")),
    "partition_concurrency": ("running", _("at a key's limit")),
    "rate_limit": ("running", _("rate limited")),
    "workers_busy": ("delayed", _("workers busy")),
    "behind": ("running", _("waiting for the turn")),
}
OTHER_STATES = [State.DELAYED, State.WAITING, State.FAILED, State.SUCCEEDED, State.CANCELLED]


def read() -> dict[str, Load]:
    registry.discover()
    return read_loads(registry.queues, done=True)


class Overview:
    """Links lead only to what the reader may view."""

    def __init__(self, admin: ReadOnlyAdmin, request: HttpRequest, loads: Collection[Load]) -> None:
        self.admin, self.loads = admin, loads
        self.lists = {
            model: admin.list_url(model)
            for model in (WorkflowStatus, Worker)
            if admin.may_view(request, model)
        }
        self.found = warnings.read(loads)
        self.halted = {each.queue for each in self.found if each.code == "halted"}

    @property
    def refresh(self) -> int:
        """Seconds between refreshes, which grow with what one costs the workers' database."""
        unfinished = self._total("enqueued", "delayed", "waiting", "failed").value
        throughput = sum(load.throughput for load in self.loads)
        return min(20, int(2 + len(self.loads) / 10 + unfinished / 5000 + throughput / 200))

    def warnings(self) -> list[tuple[str, str]]:
        """Many declared queues that lack a worker share one warning."""
        found = self.found
        shown: list[tuple[str, str]] = []
        unserved = [load.queue.name for load in self.loads if load.unserved and load.declared]
        if len(unserved) > 1:
            message = gettext(
                "These queues have work, but no live worker serves them: %(queues)s. "
                "Start one with manage.py runworkers."
            )
            shown.append((message % {"queues": display.line(", ".join(unserved), 500)}, ""))
            found = [
                each for each in found if each.code != "no_worker" or each.queue not in unserved
            ]
        for each in found:
            # An id is all that a handle needs, so it is only for those who may view workflows.
            hidden = each.workflow if WorkflowStatus not in self.lists else None
            text = each.message.replace(hidden, "…") if hidden else each.message
            shown.append((text, self._remedy(each)))
        return shown

    def _remedy(self, warning: Any) -> str:
        if WorkflowStatus not in self.lists:
            return ""
        if warning.workflow:
            url = self.admin.detail_url(WorkflowStatus, warning.workflow)
            return display.link(_("Open the workflow"), url)
        if warning.code == "unknown_workflow":
            [name, *_others] = next(x.unknown for x in self.loads if x.queue.name == warning.queue)
            filters = {"queue": warning.queue, "name": name, "state": "enqueued"}
            return display.link(_("List them"), self._url(WorkflowStatus, **filters))
        return ""

    def totals(self, **filters: str) -> list[tuple[object, str]]:
        counted = partial(self._count, **filters)
        running = Count(sum(load.running for load in self.loads))
        waits = [load.oldest_wait for load in self.loads if load.oldest_wait is not None]
        return [
            (_("Running"), counted(running, state="running")),
            (_("Backlog"), counted(self._total("enqueued"), state="enqueued")),
            (_("Oldest wait"), readable.duration(max(waits)) if waits else "-"),
            (_("Throughput"), display.rate(sum(load.throughput for load in self.loads))),
            (_("Failed"), counted(self._total("failed"), state="failed")),
        ]

    def rows(self) -> list[dict[str, Any]]:
        return [self.row(load) for load in self.loads]

    def row(self, load: Load) -> dict[str, Any]:
        name, wait, drain = load.queue.name, load.oldest_wait, load.time_to_drain
        listed = partial(self._count, queue=name)
        url = self.admin.detail_url(Queue, name)
        workers = ngettext("%(count)d worker", "%(count)d workers", load.workers)
        return {
            "name": name,
            "url": url,
            "toggle_url": url.removesuffix("change/") + ("resume/" if load.paused else "pause/"),
            "paused": load.paused,
            "status": self._status(load),
            "usage": [usage(each, load.queue) for each in load.usage],
            "running": listed(Count(load.running), state="running"),
            "enqueued": listed(load.enqueued, state="enqueued"),
            "oldest_wait": "-" if wait is None else readable.duration(wait),
            "throughput": display.rate(load.throughput) if load.throughput else "-",
            "drain": "-" if drain is None else readable.duration(drain),
            "workers": display.link(
                workers % {"count": load.workers},
                self._url(Worker, queue=name) if load.workers else None,
            ),
            "others": [
                (state.value, listed(count, label=state.label, state=state.value))
                for state in OTHER_STATES
                if (count := getattr(load, state.value)).value
            ],
        }

    def estimated(self) -> bool:
        return not self._total("enqueued", *OTHER_STATES).exact

    def _status(self, load: Load) -> str:
        code = "no_worker" if load.unserved and not load.paused else load.held_back
        if code == "behind" and load.queue.name in self.halted:
            code = "halted"
        if code == "paused" and (until := load.queue.pause_ends_at):
            left = readable.duration(until - load.queue.now)  # type: ignore[attr-defined]
            return display.badge(
                "draining", gettext("paused for %(duration)s") % {"duration": left}
            )
        if code:
            return display.badge(*HELD_BACK[code])
        if load.running or load.enqueued.value or load.throughput:
            return display.badge("live", _("active"))
        return display.badge("idle", _("idle"))

    def _total(self, *states: str) -> Count:
        counts = [getattr(load, state) for load in self.loads for state in states]
        return Count(sum(each.value for each in counts), all(each.exact for each in counts))

    def _count(self, count: Count, /, label: object = "", **filters: str) -> str:
        text = f"{display.count(count)} {label}".rstrip()
        return display.link(text, self._url(WorkflowStatus, **filters) if count.value else None)

    def _url(self, model: Any, **filters: str) -> str | None:
        return f"{self.lists[model]}?{urlencode(filters)}" if model in self.lists else None


def usage(one: Usage, queue: Queue) -> dict[str, Any]:
    if one.keys:
        count = display.number(one.keys) + "+" * (one.used is None and one.keys >= MAX_KEYS)
        text = ngettext("%(count)s key", "%(count)s keys", one.keys) % {"count": count}
    elif one.used is None or not one.size:
        text = ""
    else:
        text = f"{display.number(one.used)} / {display.number(one.size)}"
    return {
        "limit": one.limit,
        "value": one.rate or queue.limits.text(one.limit),
        "overridden": one.limit in queue.overrides,
        "text": text,
        "percent": str(100 if one.keys else 100 * (one.used or 0) // (one.size or 1)),
        "binds": one.binds,
    }
