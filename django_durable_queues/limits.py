"""A queue's limits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

from .quantities import to_count


@dataclass(frozen=True)
class Limits:
    concurrency: int | None = None
    worker_concurrency: int | None = None
    ordered: bool = False
    halt_on_failure: bool = False

    def __post_init__(self) -> None:
        for name, value in self.to_json().items():
            if name.endswith("concurrency"):
                to_count(value, name)

    @property
    def shared(self) -> bool:
        """Whether its slots are counted across processes."""
        return self.concurrency is not None

    def to_json(self) -> dict[str, Any]:
        """The limits that are set."""
        return {
            f.name: value for f in fields(self) if (value := getattr(self, f.name)) is not f.default
        }

    @classmethod
    def strictest(cls, declarations: Iterable[dict[str, Any]]) -> Self:
        """The limits that keep every one of these declarations."""
        merged: dict[str, Any] = {}
        for declaration in declarations:
            for name, value in declaration.items():
                merged[name] = min(merged.get(name, value), value)
        return cls(**merged)

    def contradictions(self) -> Iterator[str]:
        if self.concurrency and (self.worker_concurrency or 0) > self.concurrency:
            yield (
                f"worker_concurrency={self.worker_concurrency} can never be reached under "
                f"concurrency={self.concurrency}"
            )
        if self.ordered and self.concurrency != 1:
            yield "ordered=True needs concurrency=1"
        if self.halt_on_failure and not self.ordered:
            yield "halt_on_failure=True needs an ordered queue, which concurrency=1 makes"

    def __str__(self) -> str:
        parts = [n if v is True else f"{n}={v}" for n, v in self.to_json().items()]
        return ", ".join(parts) or "no limit"
