"""Declaring steps."""

import copy
import inspect
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial, update_wrapper
from types import MethodType
from typing import (
    Any,
    Generic,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
    cast,
    overload,
)
from uuid import UUID

from asgiref.sync import iscoroutinefunction, markcoroutinefunction

from ..durable.fingerprint import fingerprint
from ..durable.io import AWAITING, BLOCKING, drive
from ..durable.operation import Operation, refuse_in_transaction
from ..durable.run import in_body
from ..durable.steps import Policy, perform
from ..quantities import Duration, to_seconds
from ..store import db
from ..text import to_key
from . import registry
from .functions import names_of
from .retries import Backoff, Retries, RetryOn

P = ParamSpec("P")
R = TypeVar("R")


class StepFunction(Generic[P, R]):
    """A function whose outcome a workflow records. Outside a workflow it is a plain function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        aliases: Iterable[str] = (),
        retries: int = 0,
        backoff: Duration | Backoff = Backoff(),  # noqa: B008
        retry_on: RetryOn = Exception,
        timeout: Duration | None = None,
        atomic: bool = False,
    ) -> None:
        self.names = names_of(function, "step", name, aliases)
        update_wrapper(self, function)
        self.function: Callable[..., Any] = function
        self.signature = inspect.signature(function)
        self.name = self.names[0]
        self.is_async = iscoroutinefunction(function)
        self.key: str | None = None
        if self.is_async:
            markcoroutinefunction(self)
            if atomic:
                raise TypeError(
                    f"The step {self.name} is async, and Django has no async transactions. For "
                    "atomic=True make it a def, and call it with sync_to_async."
                )
        seconds = None if timeout is None else to_seconds(timeout, "timeout", 0.001)
        self.policy = Policy(Retries.of(retries, backoff, retry_on).delay, seconds, bool(atomic))
        registry.add(registry.steps, "step", self.names, cast("StepFunction[..., Any]", self))

    def __repr__(self) -> str:
        return f"<Step {self.name}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def using(self, *, key: str | int | UUID) -> Self:
        """A copy whose call is known by this key, and not by its place among the others."""
        changed = copy.copy(self)
        changed.key = to_key(key, "key")
        return changed

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        call: Callable[[], Any] = partial(self.function, *args, **kwargs)
        if (here := in_body()) is None:
            with db.atomic() if self.policy.atomic else nullcontext():
                return call()  # type: ignore[no-any-return]
        op = Operation(here, self.names, self._fingerprint(args, kwargs), self.key)
        if self.is_async:
            return self._perform(op, call)  # type: ignore[return-value]
        refuse_in_transaction(f"The step {self.name}")
        return op.unpack(drive(perform(BLOCKING, op, call, self.policy)))  # type: ignore[no-any-return]

    async def _perform(self, op: Operation, call: Callable[[], Any]) -> Any:
        return op.unpack(await perform(AWAITING, op, call, self.policy))

    def _fingerprint(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        if kwargs:  # So that an argument is the same by position and by keyword.
            bound = self.signature.bind_partial(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        return fingerprint(*args, kwargs) if kwargs else fingerprint(*args)


class Options(TypedDict, total=False):
    name: str
    aliases: Iterable[str]
    retries: int
    backoff: Duration | Backoff
    retry_on: RetryOn
    timeout: Duration | None
    atomic: bool


class Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> StepFunction[P, R]: ...


@overload
def step(function: Callable[P, R], /) -> StepFunction[P, R]: ...
@overload
def step(**options: Unpack[Options]) -> Decorator: ...
def step(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Declare a `def` or `async def` as a step."""
    declare = partial(StepFunction, **options)
    return declare if function is None else declare(function)
