"""A workflow's checkpoints, grouped by call. A call's place among them is its number."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import Min, Q, QuerySet
from django.db.models.functions import Left, Length

from ..models import Step

CALL = ("branch", "name", "call", "escaped")


def timeline(id: str) -> list[list[Any]]:
    """Every call. A checkpoint has `failed` in place of its result and error."""
    return _by_call(_steps(id).defer("result", "error").annotate(failed=Q(error__isnull=False)))


def calls(id: str) -> QuerySet[Any]:
    """What tells the calls apart, in their order, so that a page of them can be read alone."""
    steps: QuerySet[Any] = _steps(id).values(*CALL).annotate(first=Min("id"))
    return steps.order_by("first")


def excerpt(id: str, page: Sequence[dict[str, Any]], characters: int) -> list[list[Any]]:
    """These of the `calls`. A checkpoint has the `start` and `length` of its result instead."""
    wanted = (Q(**{column: call[column] for column in CALL}) for call in page)
    steps = _steps(id).filter(Q(*wanted, _connector=Q.OR)).defer("result")
    shortened = steps.annotate(start=Left("result", characters), length=Length("result"))
    return _by_call(shortened if page else ())


def _steps(id: str) -> QuerySet[Step]:
    return Step.objects.filter(workflow__id=id).order_by("id")


def _by_call(steps: Iterable[Step]) -> list[list[Any]]:
    found: dict[object, list[Step]] = {}
    for step in steps:
        found.setdefault(tuple(getattr(step, column) for column in CALL), []).append(step)
    return list(found.values())
