"""What the package parses. Each target takes any text, and raises only if it has found a fault."""

import io
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from typing import NamedTuple

from django.core.management import load_command_class
from django.core.management.base import CommandError

from django_durable_queues import conf, parsing, quantities, values
from django_durable_queues.cron import Cron
from django_durable_queues.exceptions import UnstorableValue
from tests.support.values import exactly


def stored_value(text):
    """A damaged row fails its own workflow. Whatever does decode can be stored and read again."""
    try:
        value = values.decode(text)
    except Exception:
        return
    with suppress(UnstorableValue):
        assert exactly(values.decode(values.encode(value, "value"))) == exactly(value)


def _or_refused(parse, text, errors=ValueError):
    """A refusal must be the package's own sentence, and not one of Python's that has escaped."""
    try:
        return parse(text)
    except errors as error:
        assert str(error).rstrip().endswith((".", "?")), error  # noqa: PT017
        return None


def quantity(text):
    if (seconds := _or_refused(parsing.parse_seconds, text)) is not None:
        assert 0 <= seconds <= quantities.MAX_SECONDS
    if (count := _or_refused(parsing.parse_count, text)) is not None:
        assert parsing.parse_count(f"{count:,}") == count
    if (size := _or_refused(parsing.parse_bytes, text)) is not None:
        assert size >= 0
    if moment := _or_refused(parsing.parse_time, text):
        assert parsing.parse_time(moment.isoformat()) == moment
    for limit, per in _or_refused(parsing.parse_rates, text) or ():
        assert limit >= 1
        assert per >= 0.001


def cron_line(text):
    if cron := _or_refused(lambda line: Cron.parse(line, "Europe/Berlin"), text):
        assert Cron.parse(cron.line, cron.zone) == cron
        ticks = [datetime(2030, 3, 31, tzinfo=UTC)]
        ticks += islice(cron.after(ticks[0]), 3)
        assert ticks == sorted(set(ticks))


def setting(text):
    for read in conf.READERS.values():
        _or_refused(read, text, (TypeError, ValueError))


@cache
def _parser(name):
    return load_command_class("django_durable_queues", name).create_parser("manage.py", name)


def command_line(text):
    """No argument can hold NUL. One that starts with --h or --v may print and exit."""
    for name in ("queues", "runworkers"):
        with suppress(CommandError, SystemExit), redirect_stdout(io.StringIO()):
            _parser(name).parse_args(text.replace("\0", "").split("|"))


class Target(NamedTuple):
    run: object
    # Valid input, for a fuzzer to start from.
    examples: list[str]


TARGETS = {
    "values": Target(
        stored_value,
        [
            '[1,{"a":[1.5,null,"\\ud800"],"b":{"$":"tuple","v":[true]}}]',
            '[1,{"$":"datetime","v":["2030-10-27T02:30:00",1,"Europe/Berlin"]}]',
            '[1,{"$":"time","v":["02:30:00+01:00",0,null]}]',
            '[1,{"$":"dict","v":[[{"$":"decimal","v":"1E+3"},{"$":"bytes","v":"AA=="}]]}]',
            '[1,{"$":"set","v":[{"$":"int","v":"0xff"},{"$":"float","v":"inf"}]}]',
            '[1,[{"$":"timedelta","v":[1,2,3]},{"$":"str","v":["\\ud800","\\udc00"]}]]',
        ],
    ),
    "quantities": Target(
        quantity,
        ["1h 30m", "1,000", "1.5GiB", "2030-01-31T09:00+01:00", "in 2 days", "10/s + 5 per 2 min"],
    ),
    "cron": Target(
        cron_line, ["*/5 1-3,7 L jan mon#2", "@daily", "0 30 2 * * fri-sun", "0 0 LW * 5L"]
    ),
    "settings": Target(setting, ["default", "30s", "none", "16MiB", "a.b, c.d"]),
    "commands": Target(
        command_line,
        [
            "list|--state|failed,running|--since|2h|--label|a=b|--json",
            'enqueue|echo|1.5|{"a":[1]}|--run-after|in 5m|--priority|3|--wait|30',
            "limit|default|--concurrency|5|--rate-limit|10/s",
            "pause|default|--until|2030-01-31",
            "show|01900000-0000-7000-8000-000000000000",
            "--threads|4|--max-memory|512MB|--heartbeat-file|~/beat|--shutdown-timeout|1m",
        ],
    ),
}
