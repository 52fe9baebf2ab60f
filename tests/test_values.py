"""Values come back as they went in, or are refused with their path and type."""

import enum
import math
import re
import tracemalloc
from collections import OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from django.db import models
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy
from hypothesis import given
from hypothesis import strategies as st

from django_durable_queues import UnstorableValue, arguments, values
from tests.app.models import Note
from tests.support.values import exactly

PARIS = ZoneInfo("Europe/Paris")

zones = st.sampled_from([None, UTC, PARIS, timezone(timedelta(hours=-3, minutes=-30))])
texts = st.text(st.characters() | st.sampled_from('$v\0"\\\ud83d\ude00'), max_size=8)
atoms = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    texts,
    st.binary(max_size=8),
    st.decimals(allow_nan=False),
    st.uuids(),
    st.dates(),
    st.datetimes(timezones=zones),
    st.times(timezones=zones),
    st.timedeltas(),
)
keys = atoms | st.tuples(atoms, atoms) | st.frozensets(atoms, max_size=2)
storable = st.recursive(
    atoms | st.sets(keys, max_size=3),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(texts | keys, inner, max_size=4)
    ),
    max_leaves=12,
)


class Colour(models.TextChoices):
    RED = "red"


class Size(models.IntegerChoices):
    SMALL = 1


class Plain(enum.StrEnum):
    ONE = "one"


@dataclass
class Point:
    x: int


def round_trip(value):
    return values.decode(values.encode(value, "value"))


def nested(wrap, depth):
    value = datetime(2030, 1, 1, tzinfo=UTC)
    for _ in range(depth):
        value = wrap(value)
    return value


@given(storable)
def test_any_storable_value_comes_back_exactly(value):
    text = values.encode(value, "value")
    assert text.isascii()
    assert "\0" not in text
    assert exactly(values.decode(text)) == exactly(value)


@given(st.lists(atoms, max_size=3), st.dictionaries(texts, atoms, max_size=3))
def test_arguments_keep_their_positions_and_keywords(args, kwargs):
    assert exactly(arguments.decode(arguments.encode(args, kwargs))) == exactly((args, kwargs))


@pytest.mark.parametrize(
    "value",
    [
        [math.nan, math.inf, -math.inf, -0.0, 1e16, 1.0, True],
        [10**100, -(10**1000)],
        ["\0", "\ud800", "\ud83d\ude00", "\U0001f600", {"\ud83d\ude00": 1}],
        [Decimal("1.10"), Decimal("-0"), Decimal("NaN"), Decimal("1E+999")],
        {"b": 1, "a": 2, 1: 3, "1": 4, None: 5},
        [{"$": "tuple", "v": [1]}, {"$": "no such tag"}, {"$": {"$": "dict", "v": []}}],
        datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=PARIS),
        [date.min, time.max, timedelta.max, timedelta.min, UUID(int=0), b"\xff\0"],
    ],
    ids=["floats", "integers", "text", "decimals", "keys", "like tags", "repeated hour", "bounds"],
)
def test_what_json_would_change_comes_back_exactly(value):
    assert exactly(round_trip(value)) == exactly(value)


def test_an_integer_too_long_to_print_comes_back():
    assert round_trip(-(10**5000)) + 10**5000 == 0


def test_choices_and_safe_strings_pass_as_plain_values():
    value = {Colour.RED: [Size.SMALL, mark_safe("<b>")]}
    assert exactly(round_trip(value)) == exactly({"red": [1, "<b>"]})


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (Note(pk=1), "Note, which cannot be stored. Pass its pk"),
        (Note.objects.none(), "QuerySet, which cannot be stored. Pass a list of pks"),
        (gettext_lazy("text"), "Pass str() of it"),
        (OrderedDict(), "OrderedDict, which cannot be stored. Pass a plain dict"),
        (defaultdict(list), "defaultdict"),
        (namedtuple("Pair", "a b")(1, 2), "Pair"),
        (Plain.ONE, "Plain"),
        (Point(1), "Point"),
        (bytearray(), "bytearray"),
        (1j, "complex"),
        (range(3), "range"),
        (print, "builtin_function_or_method"),
    ],
    ids=lambda each: each if type(each) is str else "",
)
def test_a_type_that_would_not_come_back_is_refused_with_its_path(value, message):
    path = re.escape("value['rows'][1][0] has the type ")
    with pytest.raises(UnstorableValue, match=f"^{path}.*{re.escape(message)}"):
        values.encode({"rows": [None, (value,)]}, "value")


@pytest.mark.parametrize("value", [{1j: 1}, {1j}, frozenset([(1j,)])])
def test_keys_and_members_of_sets_are_checked_too(value):
    with pytest.raises(UnstorableValue, match="has the type complex"):
        values.encode(value, "value")


def test_a_refusal_names_the_argument():
    with pytest.raises(UnstorableValue, match=r"^args\[1\]\[0\] has"):
        arguments.encode([1, [1j]], {"a": 1})
    with pytest.raises(UnstorableValue, match=r"^kwargs\['b'\] has"):
        arguments.encode([1], {"a": 1, "b": 1j})


@pytest.mark.parametrize(
    "wrap", [lambda v: [v], lambda v: (v,), lambda v: {"k": v}, lambda v: {1: v}]
)
def test_nesting_stops_at_100_levels(wrap):
    assert round_trip(nested(wrap, 100)) == nested(wrap, 100)
    with pytest.raises(UnstorableValue, match="more than 100 levels deep") as caught:
        values.encode(nested(wrap, 101), "value")
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    "make",
    [
        lambda: [10**500] * 50_000,
        lambda: [0] * 10**6,
        lambda: (0,) * 10**6,
        lambda: bytes(10**6),
    ],
    ids=["long integers", "list", "tuple", "bytes"],
)
def test_a_value_far_past_the_limit_is_refused_before_it_is_copied(make):
    value, limit = make(), 100_000
    tracemalloc.start()
    try:
        with pytest.raises(UnstorableValue, match="larger than"):
            values.encode(value, "value", limit)
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


@given(st.lists(st.integers(-(2**2100), 2**2100) | st.binary(), min_size=1))
def test_a_value_that_just_fits_is_accepted(value):
    text = values.encode(value, "value")
    assert values.encode(value, "value", len(text)) == text


def test_text_past_the_limit_is_not_searched(monkeypatch):
    searched = []
    monkeypatch.setattr(values, "SURROGATE_PAIR", SimpleNamespace(search=searched.append))
    with pytest.raises(UnstorableValue, match="larger than"):
        values.encode(["é" * 1000] * 500, "value", 2000)
    assert len(searched) == 2


def test_a_value_that_contains_itself_is_refused():
    value = []
    value.append(value)
    with pytest.raises(UnstorableValue, match="contains itself"):
        values.encode(value, "value")


def test_the_payload_limit_counts_stored_bytes(settings):
    settings.DURABLE_QUEUES = {"MAX_PAYLOAD_BYTES": 100}
    fits = "x" * (100 - len(values.encode("", "value")))
    assert len(values.encode(fits, "value")) == 100
    for value in (fits + "x", "é" * 20, b"x" * 80):
        with pytest.raises(UnstorableValue, match=r"MAX_PAYLOAD_BYTES \(100 bytes\)"):
            values.encode(value, "value")


def test_a_small_object_that_would_expand_without_end_is_refused(settings):
    settings.DURABLE_QUEUES = {"MAX_PAYLOAD_BYTES": 10_000}
    with pytest.raises(UnstorableValue, match="MAX_PAYLOAD_BYTES"):
        values.encode(nested(lambda v: [v, v], 90), "value")


def test_stored_text_keeps_its_meaning():
    """Rows outlive the release that wrote them."""
    text = '[1,{"a":{"$":"tuple","v":[{"$":"decimal","v":"1.10"},{"$":"bytes","v":"/w=="}]}}]'
    assert exactly(values.decode(text)) == exactly({"a": (Decimal("1.10"), b"\xff")})


@pytest.mark.parametrize(
    ("text", "message"),
    [("[999,null]", "format 999"), ('[1,{"$":"pickle","v":""}]', "unknown type 'pickle'")],
)
def test_text_from_a_later_release_is_not_guessed_at(text, message):
    with pytest.raises(ValueError, match=message):
        values.decode(text)
