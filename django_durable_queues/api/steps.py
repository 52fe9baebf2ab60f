"""Declaring steps."""

import inspect
import weakref
from asyncio import CancelledError, _get_running_loop
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial, update_wrapper
from itertools import takewhile
from typing import (
    Any,
    NoReturn,
    Protocol,
    Self,
    Unpack,
    overload,
)
from uuid import UUID

from asgiref.sync import iscoroutinefunction, markcoroutinefunction

from ..durable.fingerprint import fingerprint
from ..durable.history import Site
from ..durable.io import AWAITING, BLOCKING, drive
from ..durable.operation import Operation, refuse_in_transaction
from ..durable.run import Scope, scope
from ..durable.steps import Policy, perform
from ..quantities import Duration, to_time_limit
from ..store import db
from ..text import to_key
from . import registry
from .functions import CommonOptions, names_of, signature_of
from .retries import Backoff, Retries, RetryOn


class StepFunction[**P, R]:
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
        parameters = signature_of(function).parameters.values()
        self.positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self.name = self.names[0]
        self.is_async = iscoroutinefunction(function)
        self.key: str | None = None
        # The instance, if this is a method that was looked up on one.
        self.bound: tuple[object, ...] = ()
        if self.is_async:
            markcoroutinefunction(self)
            if atomic:
                raise TypeError(
                    f"The step {self.name} is async, and Django has no async transactions. For "
                    "atomic=True make it a def, and call it with sync_to_async."
                )
        delay = Retries(retries, backoff, retry_on).delay
        self.policy = Policy(delay, to_time_limit(timeout), bool(atomic))
        registry.add(registry.steps, "step", self)

    def __repr__(self) -> str:
        return f"<Step {self.name}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or self.bound or isinstance(self.function, staticmethod):
            return self
        return self._with(bound=(instance,), __signature__=self._method_signature)

    @cached_property
    def _method_signature(self) -> inspect.Signature:
        return signature_of(partial(self.function, None))

    def _with(self, **changes: object) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed

    def using(self, *, key: str | int | UUID) -> Self:
        """A copy whose call is known by this key, and not by its place among the others."""
        return self._with(key=to_key(key, "key"))

    def enqueue(self, /, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(f"{self.name} is a step. Enqueue a @workflow that calls it.")

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        given = self.bound + args
        call: Callable[[], Any] = partial(self.function, *given, **kwargs)
        if (here := scope.get()) is None or here.step:
            inner = here and self._inside(here)
            if self.is_async:
                return _await_in(inner, call) if inner else call()  # type: ignore[return-value]
            with _entered(inner), db.users_atomic() if self.policy.atomic else nullcontext():
                return call()  # type: ignore[no-any-return]
        op = Operation(here, self.names, self._fingerprint(given, kwargs), self.key)
        if self.is_async:
            perform_it = self._perform if _get_running_loop() else self._perform_or_fail
            return perform_it(op, call)  # type: ignore[return-value]
        refuse_in_transaction(here.run, f"The step {self.name}")
        return op.unpack(drive(perform(BLOCKING, op, call, self.policy)))  # type: ignore[no-any-return]

    async def _perform(self, op: Operation, call: Callable[[], Any]) -> Any:
        try:
            return op.unpack(await perform(AWAITING, op, call, self.policy))
        except CancelledError as error:
            op.cancelled(error, record=True)
            raise

    def _perform_or_fail(self, op: Operation, call: Callable[[], Any]) -> Any:
        """Called from `def` code, which is a mistake unless it goes on to `asyncio.run`."""

        async def awaited() -> Any:
            dropped.detach()
            return await self._perform(op, call)

        def fail() -> None:
            op.run.halted = op.run.halted or TypeError(
                f"The step {self.name} is async, and was called but never awaited. Make the "
                "workflow an async def and await it, or call it through async_to_sync."
            )

        dropped = weakref.finalize(coroutine := awaited(), fail)
        return coroutine

    def _inside(self, outer: Scope) -> Scope:
        """A step within a step has no checkpoint, but it needs a `step_key` of its own."""
        call = f"{outer.count((self.name, self.key))} {self.key}"
        return Scope(outer.run, outer.branch, Site(repr(outer.step), self.names[:2][-1], call))

    def _fingerprint(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        if kwargs:  # So that an argument is the same by position and by keyword.
            rest = self.positional[len(args) :]
            args += tuple(map(kwargs.pop, takewhile(kwargs.__contains__, rest)))
        return fingerprint(*args, kwargs) if kwargs else fingerprint(*args)


@contextmanager
def _entered(inner: Scope | None) -> Iterator[None]:
    token = scope.set(inner)
    try:
        yield
    finally:
        scope.reset(token)


async def _await_in(inner: Scope, call: Callable[[], Any]) -> Any:
    with _entered(inner):
        return await call()


class Options(CommonOptions, total=False):
    atomic: bool


class Decorator(Protocol):
    def __call__[**P, R](self, function: Callable[P, R], /) -> StepFunction[P, R]: ...


@overload
def step[**P, R](function: Callable[P, R], /) -> StepFunction[P, R]: ...
@overload
def step(**options: Unpack[Options]) -> Decorator: ...
def step(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Declare a `def` or `async def` as a step."""
    declare = partial(StepFunction, **options)
    return declare if function is None else declare(function)
