"""What statements are made of."""

from typing import Any, NamedTuple

Row = tuple[Any, ...]


class Statement(NamedTuple):
    sql: str
    params: dict[str, Any]
