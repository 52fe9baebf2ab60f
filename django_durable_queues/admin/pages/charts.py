"""The charts of the load, drawn as SVG on the server."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ...store.reports import samples
from ...store.reports.samples import Point
from .. import display

RANGE_VAR = "range"
HEIGHT = 100


class Range(NamedTuple):
    label: object
    start: object
    seconds: int
    columns: int


RANGES = {
    "hour": Range(_("Last hour"), _("an hour ago"), 3600, 120),
    "day": Range(_("Last day"), _("a day ago"), 86400, 144),
    "week": Range(_("Last week"), _("a week ago"), 7 * 86400, 168),
}


class Series(NamedTuple):
    field: str
    label: object
    # How the samples of one column become one value.
    merge: Callable[[Sequence[float]], float]


class Chart(NamedTuple):
    title: object
    series: list[Series]
    show: Callable[[float], str]
    # The units in which the top of the scale is a round number, largest first.
    units: tuple[float, ...]


CHARTS = [
    Chart(_("Backlog"), [Series("backlog", _("enqueued"), max)], display.amount, (1,)),
    Chart(
        _("Throughput"),
        [Series("succeeded", _("succeeded"), fmean), Series("failed", _("failed"), fmean)],
        display.rate,
        (1, 1 / 60, 1 / 3600),
    ),
    Chart(
        _("Wait time"),
        [Series("oldest_wait", _("oldest"), max), Series("mean_wait", _("mean"), max)],
        display.seconds,
        (86400, 3600, 60, 1, 0.001),
    ),
]


def draw(request: HttpRequest, queue: str = samples.ALL) -> dict[str, Any]:
    chosen = request.GET.get(RANGE_VAR, "").strip().lower()
    span = RANGES.get(chosen, RANGES["hour"])
    width = span.seconds / span.columns
    columns = defaultdict(list)
    for point in samples.history(queue, span.seconds):
        columns[max(0, span.columns - 1 - int(point.age // width))].append(point)
    ages = {x: display.ago(timedelta(seconds=(span.columns - 1 - x) * width)) for x in columns}
    if span.columns - 1 in ages:
        ages[span.columns - 1] = gettext("now")
    return {
        "ranges": [(name, each.label, each is span) for name, each in RANGES.items()],
        "columns": span.columns,
        "height": HEIGHT,
        "empty": not columns,
        "start": span.start,
        "charts": [_chart(chart, columns, ages) for chart in CHARTS],
    }


def _chart(chart: Chart, columns: dict[int, list[Point]], ages: dict[int, str]) -> dict[str, Any]:
    values = [
        {x: one.merge([getattr(p, one.field) for p in points]) for x, points in columns.items()}
        for one in chart.series
    ]
    peak = max((value for each in values for value in each.values()), default=0)
    top = _round_up(peak, chart.units)
    shown = {value: chart.show(value) for value in {v for each in values for v in each.values()}}
    return {
        "title": chart.title,
        "top": chart.show(top),
        "peak": chart.show(peak),
        "series": [
            {
                "field": one.field,
                "label": one.label,
                "latest": shown[each[max(each)]] if each else "-",
                **_paths(each, top),
            }
            for one, each in zip(chart.series, values, strict=True)
        ],
        # For each column, what the caption says while the pointer or the arrow keys are on it.
        "readings": json.dumps({x: [ages[x], *(shown[v[x]] for v in values)] for x in columns}),
    }


def _round_up(peak: float, units: tuple[float, ...]) -> float:
    if not peak:
        return 1
    unit = next((unit for unit in units if peak >= unit), units[-1])
    power = unit * 10.0 ** max(0, math.floor(math.log10(peak / unit)))
    return next(power * step for step in (1, 2, 3, 4, 5, 6, 8, 10, 20) if power * step >= peak)


def _paths(values: dict[int, float], top: float) -> dict[str, str]:
    """A line and the area under it, broken where nothing was sampled."""
    line, area = [], []
    for _gap, run in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]):
        heights = [(x, f"{HEIGHT * (1 - values[x] / top):.1f}") for _place, x in run]
        (first, rise), (last, fall) = heights[0], heights[-1]
        middle = "".join(f"L{x}.5 {y}" for x, y in heights)
        line.append(f"M{first} {rise}{middle}L{last + 1} {fall}")
        area.append(f"{line[-1]}V{HEIGHT}H{first}Z")
    return {"line": "".join(line), "area": "".join(area)}
