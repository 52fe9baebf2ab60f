"""Connections to `DATABASE` that belong to this package and not to the project."""

import select
from typing import Any

import psycopg

from .. import conf
from . import db


def separate(role: str) -> Any:
    """A new connection, outside Django's pool and free of the project's transaction settings."""
    lease = conf.get().lease
    wrapper: Any = db.connection().copy()
    options = wrapper.settings_dict["OPTIONS"]
    options.pop("pool", None)
    options["isolation_level"] = psycopg.IsolationLevel.READ_COMMITTED
    wrapper.settings_dict["AUTOCOMMIT"] = True
    wrapper.settings_dict["OPTIONS"] = {
        "application_name": f"durable_queues {role}",
        "connect_timeout": max(2, int(lease / 3)),
        "keepalives_idle": max(1, int(lease / 3)),
        "keepalives_interval": max(1, int(lease / 10)),
        "tcp_user_timeout": int(lease * 1000),
        **options,
    }
    return wrapper


def has_input(driver: Any) -> bool:
    """An idle PostgreSQL connection hears nothing but a goodbye. Other kinds must be asked."""
    if not isinstance(driver, psycopg.Connection) or driver.closed:
        return driver is not None
    poll = select.poll()
    poll.register(driver, select.POLLIN)
    return bool(poll.poll(0))
