"""The fuzzer's targets, on a few seeded mutations of valid input."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.chaos.targets import TARGETS

AWKWARD = ["9" * 5000, "9" * 400, "1e999", "-", "\0", "\udcff", "²", "٣", "[" * 2000, "~", "0", " "]


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=200)
@given(st.data())
def test_any_input_is_understood_or_refused_by_name(name, data):
    text = data.draw(st.sampled_from(TARGETS[name].examples))
    for _ in range(data.draw(st.integers(0, 3))):
        start = data.draw(st.integers(0, len(text)))
        piece = data.draw(st.sampled_from(AWKWARD) | st.text(max_size=3))
        text = text[:start] + piece + text[start + data.draw(st.integers(0, 5)) :]
    TARGETS[name].run(text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("settings", "9" * 5000),
        ("cron", "* * * * mon#" + "9" * 5000),
        ("commands", "--heartbeat-file|~nobody-at-all/beat"),
        ("commands", "--heartbeat-file|" + "x" * 5000),
    ],
    ids=lambda value: value[:20],
)
def test_input_that_once_escaped_its_parser(name, text):
    TARGETS[name].run(text)
