"""When, and after how long, something that raised is tried again."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..quantities import Duration, to_count, to_seconds

type RetryOn = type[BaseException] | Sequence[type[BaseException]] | Callable[[BaseException], bool]


@dataclass(frozen=True)
class Backoff:
    """Wait `initial`, then `factor` times longer before each retry, up to `maximum` (an hour).

    `jitter` is the share of each wait that may be taken off at random. True means a half.
    """

    initial: Duration = 1
    factor: float = 2
    maximum: Duration | None = None
    jitter: float = 0.5

    def __post_init__(self) -> None:
        initial = to_seconds(self.initial, "Backoff's initial")
        if self.maximum is not None:
            to_seconds(self.maximum, "Backoff's maximum", initial)
        if not 1 <= self.factor < math.inf:
            raise ValueError(f"Backoff's factor must be at least 1, not {self.factor}.")
        if not 0 <= self.jitter <= 1:
            raise ValueError(f"Backoff's jitter must be from 0 to 1, not {self.jitter}.")

    def delay(self, retry: int) -> float:
        """Seconds before a retry, counted from 0."""
        growth = math.exp(min(retry * math.log(self.factor), 100))
        initial = to_seconds(self.initial, "initial")
        maximum = (
            max(initial, 3600) if self.maximum is None else to_seconds(self.maximum, "maximum")
        )
        full = min(initial * growth, maximum)
        return full * (1 - (0.5 if self.jitter is True else self.jitter) * random.random())


class Retries:
    def __init__(self, retries: int, backoff: Duration | Backoff, retry_on: RetryOn) -> None:
        if not isinstance(backoff, Backoff):
            seconds = to_seconds(backoff, "backoff")
            backoff = Backoff(seconds, 1, seconds, 0)
        self.limit = to_count(retries, "retries", 0)
        self.backoff = backoff
        self.accepts = _predicate(retry_on)

    def delay(self, error: BaseException, used: int) -> float | None:
        """Seconds until the next try, or None if this error is final."""
        return self.backoff.delay(used) if used < self.limit and self.accepts(error) else None


def _predicate(retry_on: RetryOn) -> Callable[[BaseException], bool]:
    if callable(retry_on) and not isinstance(retry_on, type):
        return retry_on
    kinds = tuple(retry_on) if isinstance(retry_on, list | tuple) else (retry_on,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
        raise TypeError(
            f"retry_on must be exception classes or a function of the error, not {retry_on!r:.80}."
        )
    return lambda error: isinstance(error, kinds)
