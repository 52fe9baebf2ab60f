"""The queues' load for Prometheus. Route `view`, or register a `Collector` with your own registry.

Every number is read from the database, so any one process answers for all the workers.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from .api import registry
from .limits import COUNTS
from .store.reports import load, warnings
from .store.reports.load import Load
from .text import printable

try:
    import prometheus_client
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Metrics need prometheus_client. Run: pip install 'django-durable-queues[prometheus]'",
        name=error.name,
    ) from None

from prometheus_client.core import GaugeMetricFamily

PREFIX = "durable_queues_"


class Gauge(NamedTuple):
    name: str
    help: str
    # One queue's samples: the values of the labels, and then the number.
    read: Callable[[Load], Iterable[tuple[object, ...]]]
    labels: tuple[str, ...] = ()


def _states(load: Load) -> list[tuple[str, int]]:
    stats, states = load.stats, ("enqueued", "delayed", "running", "waiting", "failed")
    return [(state, getattr(stats, state)) for state in states]


def _limits(load: Load) -> list[tuple[str, int]]:
    limits = load.queue.limits
    return [(name, size) for name in COUNTS if (size := getattr(limits, name))]


GAUGES = [
    Gauge(
        "workflows", "Workflows in each state. A large count is an estimate.", _states, ("state",)
    ),
    Gauge(
        "oldest_wait_seconds",
        "How long the oldest enqueued workflow has been in line.",
        lambda load: [((load.oldest_wait or timedelta()).total_seconds(),)],
    ),
    Gauge(
        "throughput_per_second",
        "Workflows that succeeded or failed, over about the last minute.",
        lambda load: [(load.throughput,)],
    ),
    Gauge(
        "drain_seconds",
        "How long the backlog would take at this throughput. Absent unless it is moving.",
        lambda load: [(drain.total_seconds(),)] if (drain := load.time_to_drain) else [],
    ),
    Gauge("workers", "Live worker processes that take work.", lambda load: [(load.workers,)]),
    Gauge("paused", "1 while the queue is paused.", lambda load: [(load.paused,)]),
    Gauge("limit", "Each concurrency limit that is in force.", _limits, ("limit",)),
    Gauge(
        "held_back",
        "1 for what keeps the backlog from starting, by the codes of why().",
        lambda load: [(load.held_back, 1)] if load.held_back else [],
        ("code",),
    ),
]


class Collector(prometheus_client.registry.Collector):
    def describe(self) -> Iterator[GaugeMetricFamily]:
        """Without this, registering would query the database while Django still starts."""
        return _families([], [])

    def collect(self) -> Iterator[GaugeMetricFamily]:
        registry.discover()
        loads = list(load.read(registry.queues).values())
        return _families(loads, warnings.read(loads))


def _families(loads: list[Load], found: list[warnings.Warning]) -> Iterator[GaugeMetricFamily]:
    for name, help, read, labels in GAUGES:
        samples = [(each.queue.name, *sample) for each in loads for sample in read(each)]
        yield _family(name, help, ["queue", *labels], samples)
    counts = Counter((warning.queue or "", warning.code) for warning in found)
    yield _family(
        "warnings",
        "What will not pass without a person.",
        ["queue", "code"],
        [(*labels, count) for labels, count in counts.items()],
    )


def _family(
    name: str, help: str, labels: list[str], samples: Iterable[tuple[Any, ...]]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(PREFIX + name, help, labels=labels)
    for *values, number in samples:
        family.add_metric([printable(value) for value in values], float(number))
    return family


@never_cache
@require_safe
def view(request: HttpRequest) -> HttpResponse:
    """It asks for no login, so route it where only the scraper can reach it, or wrap it."""
    own = prometheus_client.CollectorRegistry()
    own.register(Collector())
    text = prometheus_client.generate_latest(own)
    return HttpResponse(text, content_type="text/plain; version=0.0.4; charset=utf-8")
