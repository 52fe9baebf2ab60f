"""Quantities as people type them."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from django_durable_queues.parsing import (
    parse_bytes,
    parse_count,
    parse_rates,
    parse_seconds,
    parse_time,
)


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_count, " 1,000 ", 1000),
        (parse_seconds, "1h30m", 5400),
        (parse_seconds, " 1 Hour 30 min ", 5400),
        (parse_bytes, "512M", 512_000_000),
        (parse_bytes, " 1.5 Gi", 3 * 2**29),
        (parse_rates, "100/m", [(100, 60)]),
        (parse_rates, " 5 per 2 Minutes", [(5, 120)]),
        (parse_rates, "10/s, 1,000/hour", [(10, 1), (1000, 3600)]),
        (parse_rates, "10/1s+20/60s", [(10, 1), (20, 60)]),
        (parse_time, " 2030-01-31t09:00z ", datetime(2030, 1, 31, 9, tzinfo=UTC)),
    ],
)
def test_what_is_read(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "texts"),
    [
        (parse_count, ["", "0", "-1", "1,5", "1.000", "9" * 11, "²"]),
        (parse_seconds, ["", "1h30", "1,5h", "-1", "1 month", "1.2.3s", "1 500s"]),
        (parse_bytes, ["", "lots", "1,5G"]),
        (parse_rates, ["", "10", "10/", "0/s", "1.5/s", "1/0s", "1/s/s"]),
        (parse_time, ["", "2030", "01/02/2030", "2030-02-30", "9" * 30 + "d", "in 2h ago"]),
    ],
)
def test_what_is_refused_is_named(parse, texts):
    for text in texts:
        with pytest.raises(ValueError, match=" is not a ") as caught:
            parse(text)
        assert repr(text) in str(caught.value)


@pytest.mark.parametrize(
    ("text", "ahead", "hours"),
    [("2h", False, -2), ("2H", True, 2), ("2h ago", True, -2), ("in 2h", False, 2), ("now", 0, 0)],
)
def test_a_duration_counts_from_now(text, ahead, hours):
    before = timezone.now()
    assert before <= parse_time(text, ahead) - timedelta(hours=hours) <= timezone.now()


def test_a_date_is_in_the_current_time_zone(settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    assert parse_time("2030-01-31") == datetime(2030, 1, 30, 15, tzinfo=UTC)
    settings.USE_TZ = False
    assert parse_time("2030-01-31 00:00Z").isoformat() == "2030-01-31T09:00:00"
