"""Noticing the PostgreSQL sessions that must not pass from one body to the next."""

import re
from functools import cache
from typing import Any

import psycopg
from django.db.backends.signals import connection_created
from psycopg.sql import Composable

# A setting, such as a tenant's search_path, or a temporary table: both outlast their transaction.
LASTING = re.compile(
    r"""\s*(SET\s+(?!LOCAL\b|TRANSACTION\b|CONSTRAINTS\b)\S
    | SELECT\s+set_config\([^;]{,500}false\s*\)
    | CREATE\s+TEMP)""",
    re.IGNORECASE | re.VERBOSE,
)


def watch() -> None:
    """Call it once the project is loaded. What its own receivers set is meant for every body."""
    connection_created.connect(_start_afresh)


def spoil(driver: Any) -> None:
    if isinstance(driver, psycopg.Connection):
        vars(driver)["spoiled"] = True


def is_spoiled(driver: Any) -> bool:
    return getattr(driver, "spoiled", False)


def _start_afresh(connection: Any, **kwargs: Any) -> None:
    if isinstance(driver := connection.connection, psycopg.Connection):
        # A pool hands out the same connection many times.
        if "spoiled" not in vars(driver):
            driver.cursor_factory = _watching(driver.cursor_factory)  # type: ignore[arg-type]
        vars(driver)["spoiled"] = False


@cache
def _watching(base: Any) -> Any:
    class Cursor(base):  # type: ignore[misc]
        def execute(self, query: Any, *args: Any, **kwargs: Any) -> Any:
            text = query.as_string(self) if isinstance(query, Composable) else query
            if isinstance(text, str) and LASTING.match(text):
                spoil(self.connection)
            return super().execute(query, *args, **kwargs)

    return Cursor
