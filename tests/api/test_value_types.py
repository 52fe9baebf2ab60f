import enum
from dataclasses import InitVar, dataclass, field, make_dataclass
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple
from unittest.mock import patch
from uuid import UUID, uuid4

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from pydantic import BaseModel, Field, HttpUrl, SecretStr

from django_durable_queues import UnstorableValue, register_type, values
from django_durable_queues.api import value_types
from django_durable_queues.testing import run_until_idle
from tests.app.workflows.inline import marks


class Size(enum.Enum):
    SMALL = object()


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Colour(models.TextChoices):
    RED = "red"


class Pair(NamedTuple):
    left: Any
    right: Any = None


@dataclass(frozen=True, slots=True)
class Money:
    amount: Decimal


@dataclass
class Line:
    cents: int
    factor: InitVar[int] = 100
    parts: list = field(default_factory=list)

    def __post_init__(self, factor):
        self.cents *= factor
        self.label = f"{self.cents}c"

    @cached_property
    def connection(self):
        return object()


class Address(BaseModel):
    url: HttpUrl
    extra: Any = None


class Order(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    placed: datetime = Field(alias="placedAt")
    addresses: list[Address] = []
    token: SecretStr | None = None


@pytest.fixture(autouse=True)
def _types():
    with patch.dict(values.CODECS), patch.dict(values.LOADERS), patch.dict(value_types._owners):
        for kind in (Size, Access, Colour, Pair, Money, Line, Order):
            assert register_type(kind) is kind
        register_type(Fraction, Fraction.as_integer_ratio, lambda pair: Fraction(*pair))
        yield


def round_trip(value):
    return values.decode(values.encode(value, "value"))


NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        Size.SMALL,
        Access.READ | Access.WRITE,
        Colour.RED,
        Fraction(1, 3),
        Pair({Money(Decimal("1.10")): {Size.SMALL}}, {"$": 1}),
        Line(2, parts=[Line(3)]),
        Order(placedAt=NOW, addresses=[Address(url="https://example.com/")]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_registered_type_comes_back_as_it_went_in(value):
    back = round_trip(value)
    assert (back, type(back)) == (value, type(value))


def test_what_a_class_works_out_for_itself_is_kept():
    line = Line(2)
    assert line.connection
    assert vars(round_trip(line)) == {"cents": 200, "parts": [], "label": "200c"}
    assert round_trip(Order(placedAt=NOW)).model_fields_set == {"placed"}


def test_it_passes_through_a_workflow_and_a_replayed_step(db):
    handle = marks.enqueue(Money(Decimal(5)), Order(placedAt=NOW))
    run_until_idle(replay=True)
    assert [type(each) for each in handle.result()] == [Money, Order]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (Line(1, parts=[1j]), r"value\['parts'\]\[0\] has the type complex"),
        (Order(placedAt=NOW, token="secret"), "Order .* its field token would not come back"),
        (
            Order(placedAt=NOW, addresses=[Address(url="https://example.com/", extra=NOW)]),
            "its field addresses.0.extra",
        ),
        (Address(url="https://example.com/"), r"Address, .* register_type\(\)"),
    ],
)
def test_what_would_not_come_back_is_refused_with_its_path(value, message):
    with pytest.raises(UnstorableValue, match=message):
        values.encode(value, "value")


def test_a_value_that_contains_itself_is_refused():
    line = Line(1)
    line.parts = line
    register_type(complex, lambda value: value, complex)
    for value in (line, 1j):
        with pytest.raises(UnstorableValue, match="contains itself"):
            values.encode(value, "value")


def test_stored_values_survive_a_move_and_a_change_of_fields():
    old = register_type(make_dataclass("Old", ["kept", "gone"]), name="old")
    text = values.encode(old(1, 2), "value")
    del values.LOADERS["old"]
    with pytest.raises(ValueError, match=r"unknown type 'old'.*aliases="):
        values.decode(text)
    new = make_dataclass("New", ["kept", ("added", int, 3)], slots=True)
    register_type(new, aliases=["old"])
    assert values.decode(text) == new(1, 3)
    register_type(make_dataclass("New", ["required"]), aliases=["old"])
    with pytest.raises(ValueError, match="lacks the field 'required'"):
        values.decode(text)


def test_bad_registrations_are_refused():
    with pytest.raises(TypeError, match="takes a class"):
        register_type(Line(1))
    with pytest.raises(TypeError, match="needs encode and decode"):
        register_type(range)
    with pytest.raises(TypeError, match="needs both"):
        register_type(range, str)
    with pytest.raises(ValueError, match="stored already"):
        register_type(Decimal, str, Decimal)
    for name in ("uuid", f"{__name__}.Money"):
        with pytest.raises(ImproperlyConfigured, match="Two types have the name"):
            register_type(Line, name=name)


def test_it_decorates_with_keywords_too():
    @register_type(name="shade", aliases=["hue"])
    class Shade(enum.Enum):
        DARK = 1

    stored = values.encode(Shade.DARK, "value")
    assert '"shade"' in stored
    assert values.decode(stored) is values.decode(stored.replace("shade", "hue")) is Shade.DARK
