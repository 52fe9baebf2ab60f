"""`DURABLE_QUEUES`, from the settings and from the environment."""

import os
import re
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured

from django_durable_queues import conf


@pytest.fixture
def read(settings, monkeypatch):
    for name in [name for name in os.environ if name.startswith("DURABLE_QUEUES_")]:
        monkeypatch.delenv(name)

    def read(declared, **environment):
        for key, value in environment.items():
            monkeypatch.setenv(f"DURABLE_QUEUES_{key}", value)
        settings.DURABLE_QUEUES = declared
        return conf.get()

    return read


def test_nothing_has_to_be_set(read):
    config = read({})
    assert (config.database, config.lease, config.poll_interval) == ("default", 30, 1)
    assert config.retention == timedelta(days=30).total_seconds()
    assert config.max_payload_bytes == 16 * 1024 * 1024


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("LEASE", 1, 1),
        ("LEASE", timedelta(minutes=2), 120),
        ("LEASE", " 1.5 Hours ", 5400),
        ("POLL_INTERVAL", "250ms", 0.25),
        ("RETENTION", "7d", 7 * 86400),
        ("RETENTION", 0, 0),
        ("RETENTION", None, None),
        ("MAX_PAYLOAD_BYTES", 64, 64),
        ("MAX_PAYLOAD_BYTES", "500KB", 500_000),
        ("MAX_PAYLOAD_BYTES", "128MiB", 2**27),
    ],
)
def test_a_value_is_a_number_or_has_a_unit(read, key, given, expected):
    assert getattr(read({key: given}), key.lower()) == expected


def test_the_environment_wins_key_by_key(read):
    config = read({"LEASE": 10, "POLL_INTERVAL": 2, "RETENTION": 5}, LEASE="1m", RETENTION="none")
    assert (config.lease, config.poll_interval, config.retention) == (60, 2, None)


def test_the_variables_of_a_kubernetes_service_are_not_taken_for_mistakes(read):
    links = ["PORT", "PORT_80_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT", "WEB_SERVICE_PORT_HTTP"]
    assert read({}, HOST="mine", **dict.fromkeys(links, "10.0.0.1")).host == "mine"


def test_an_empty_variable_counts_as_unset(read):
    assert read({"LEASE": 10}, LEASE=" ").lease == 10


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("LEESE", 5, "Did you mean 'LEASE'?"),
        ("lease", 5, "Did you mean 'LEASE'?"),
        ("DATABASE", "defualt", "Did you mean 'default'?"),
        ("LEASE", 0.5, "at least 1 second"),
        ("LEASE", True, "seconds or a timedelta"),
        ("LEASE", None, "seconds or a timedelta"),
        ("LEASE", float("nan"), "nan"),
        ("POLL_INTERVAL", 0, "at least 0.001"),
        ("RETENTION", -1, "at least 0"),
        ("RETENTION", float("inf"), "at most 1,000 years"),
        ("MAX_PAYLOAD_BYTES", 63, "at least 64"),
        ("MAX_PAYLOAD_BYTES", "1GiB", "at most"),
        ("MAX_PAYLOAD_BYTES", 1e6, "whole number"),
    ],
)
def test_a_bad_setting_is_named(read, key, value, message):
    pattern = f"{re.escape(f'DURABLE_QUEUES[{key!r}]')}.*{re.escape(message)}"
    with pytest.raises(ImproperlyConfigured, match=pattern):
        read({key: value})


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("POLL_INTERVALL", "1", "Did you mean 'POLL_INTERVAL'"),
        ("LEASE", "3O", "'3O' is not a duration"),
        ("RETENTION", "-1", "'-1' is not a duration"),
        ("MAX_PAYLOAD_BYTES", "lots", "'lots' is not a size"),
    ],
)
def test_a_bad_variable_is_named(read, key, value, message):
    with pytest.raises(ImproperlyConfigured, match=f"variable DURABLE_QUEUES_{key} .*{message}"):
        read({}, **{key: value})


def test_the_setting_must_be_a_dict(read):
    with pytest.raises(ImproperlyConfigured, match="must be a dict"):
        read([("LEASE", 5)])
