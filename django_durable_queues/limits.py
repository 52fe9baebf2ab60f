"""A queue's limits."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

from django.utils.translation import gettext as _

from .parsing import parse_count, parse_rates
from .quantities import MAX_COUNT, Duration, to_count, to_seconds
from .text import suggest

COUNTS = ("concurrency", "worker_concurrency", "host_concurrency", "partition_concurrency")
RATES = ("rate_limit", "partition_rate_limit")
# Those that an operator can override.
NAMES = COUNTS + RATES


@dataclass(frozen=True, init=False)
class Rate:
    """At most `limit` starts in any span of `per` seconds."""

    limit: int
    per: float

    def __init__(self, limit: int, per: Duration) -> None:
        object.__setattr__(self, "limit", to_count(limit, "A Rate's limit"))
        object.__setattr__(self, "per", to_seconds(per, "A Rate's per", 0.001))

    def __str__(self) -> str:
        return f"{self.limit}/{self.per:g}s"


type Rates = Rate | Iterable[Rate]


def to_rates(value: object, what: str) -> tuple[Rate, ...]:
    rates = () if value is None else tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(isinstance(rate, Rate) for rate in rates):
        raise TypeError(f"{what} must be a Rate(limit, per) or a list of them, not {value!r:.80}.")
    return tuple(sorted(set(rates), key=lambda rate: (rate.per, rate.limit)))


@dataclass(frozen=True)
class Limits:
    concurrency: int | None = None
    worker_concurrency: int | None = None
    host_concurrency: int | None = None
    rate_limit: tuple[Rate, ...] = ()
    partition_concurrency: int | None = None
    partition_rate_limit: tuple[Rate, ...] = ()
    # Whether its workflows have keys. Only code decides this and the next two.
    partitioned: bool = False
    # In order within each key if it is partitioned, and otherwise as a whole.
    ordered: bool = False
    halt_on_failure: bool = False

    def __post_init__(self) -> None:
        for name in COUNTS:
            if (count := getattr(self, name)) is not None:
                to_count(count, name)

    @cached_property
    def shared(self) -> bool:
        """Whether its slots are counted across processes."""
        return bool(self.concurrency or self.host_concurrency or self.partitioned)

    @cached_property
    def locked(self) -> bool:
        """Whether a claim must first lock the queue's row."""
        return self.shared or bool(self.rate_limit)

    @property
    def key_slots(self) -> int:
        """How many of one key may run at once."""
        return 1 if self.ordered else self.partition_concurrency or MAX_COUNT

    @property
    def names(self) -> list[str]:
        """The limits that a queue like this can have."""
        return [name for name in NAMES if self.partitioned or not name.startswith("partition_")]

    def text(self, name: str) -> str:
        """One limit as `parse_limit` takes it. Empty if it is not set."""
        value = getattr(self, name)
        return "+".join(map(str, value)) if name in RATES else str(value or "")

    def _given(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name))}

    def to_json(self) -> dict[str, Any]:
        """The limits that are set."""
        return {name: to_stored(name, value) for name, value in self._given().items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**_loaded(stored))

    @classmethod
    def strictest(cls, declarations: Iterable[Mapping[str, Any]]) -> Self:
        """The limits that keep every one of these stored declarations."""
        merged: dict[str, Any] = {}
        declarations = list(declarations)
        for declaration in declarations:
            for name, value in _loaded(declaration).items():
                old = merged.get(name, value)
                merged[name] = to_rates(old + value, name) if name in RATES else min(old, value)
        # Order across the whole queue keeps each key's order too.
        if any(each.get("ordered") and not each.get("partitioned") for each in declarations):
            merged["partitioned"] = bool(merged.get("partition_rate_limit"))
        return cls(**merged)

    def overridden(self, overrides: Mapping[str, Any]) -> Self:
        """These limits under stored overrides, less those that a deploy has since ruled out."""
        loaded = _loaded(overrides)
        return replace(self, **{n: v for n, v in loaded.items() if not self.bars(n, v)})

    def bars(self, name: str, value: object) -> str | None:
        """Why this limit cannot be overridden with this value, if it cannot."""
        if name not in NAMES:
            return f"{_('%r is not a limit.') % name} {suggest(name, NAMES)}"
        if name not in self.names:
            return _("%s needs keys, and only code can give a queue those.") % name
        keeps_order = "partition_concurrency" if self.partitioned else "concurrency"
        if self.ordered and name == keeps_order and value != 1:
            return _("%s must stay 1, because the queue is ordered.") % name
        return None

    def contradictions(self) -> Iterator[str]:
        for inner, outer in [
            ("worker_concurrency", "concurrency"),
            ("worker_concurrency", "host_concurrency"),
            ("host_concurrency", "concurrency"),
            ("partition_concurrency", "concurrency"),
        ]:
            if (
                (small := getattr(self, inner))
                and (large := getattr(self, outer))
                and small > large
            ):
                yield f"{inner}={small} can never be reached under {outer}={large}"
        if self.ordered and 1 not in (self.concurrency, self.partition_concurrency):
            yield "ordered=True needs concurrency=1 or partition_concurrency=1"
        if self.halt_on_failure and not self.ordered:
            yield "halt_on_failure=True needs an ordered queue, which concurrency=1 makes"

    def __str__(self) -> str:
        parts = [
            f"{name}={self.text(name)}" if name in NAMES else name
            for name in self._given()
            if name != "partitioned"
        ]
        return ", ".join(parts) or "no limit"


def parse_limit(name: str, text: str) -> int | list[Rate] | None:
    """One limit as a person types it. None is no limit."""
    word = text.strip().casefold()
    if word in ("none", "unlimited", _("none").casefold()):
        return None
    if word == "0":
        raise ValueError(_("A limit is at least 1. To start nothing, pause the queue."))
    return [Rate(*each) for each in parse_rates(text)] if name in RATES else parse_count(text)


def to_stored(name: str, value: Any) -> Any:
    """One limit, checked, as JSON. None is no limit."""
    if name in RATES:
        return [[rate.limit, rate.per] for rate in to_rates(value, name)]
    return to_count(value, name) if name in COUNTS and value is not None else value


def _loaded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Without the limits that only a later release knows, which may be deployed beside this one."""
    return {
        name: tuple(Rate(*rate) for rate in value) if name in RATES else value
        for name, value in stored.items()
        if name in Limits.__annotations__
    }
