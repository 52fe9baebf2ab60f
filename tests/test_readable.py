from datetime import timedelta

import pytest

from django_durable_queues import readable


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-5, "0 s"), (59.9, "59 s"), (61, "1 min 1 s"), (3601, "1 h"), (90_061, "1 d 1 h")],
)
def test_a_duration_is_given_in_its_two_largest_units(seconds, text):
    assert readable.duration(timedelta(seconds=seconds)) == text
