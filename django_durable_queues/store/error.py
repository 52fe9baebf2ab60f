"""An error as text that the database accepts and a person can read."""

import traceback
from typing import NamedTuple, Self

from ..text import printable, shorten


class Error(NamedTuple):
    type: str
    message: str
    traceback: str = ""
    path: str = ""

    @classmethod
    def of(cls, error: BaseException) -> Self:
        report = traceback.TracebackException.from_exception(error)
        texts = shorten(str(report), 10_000), shorten("".join(report.format()), 50_000)
        message, trace = (printable(text, keep="\n\t") for text in texts)
        kind = type(error)
        path = f"{kind.__module__}.{kind.__qualname__}"
        return cls(printable(kind.__name__), message, trace, printable(path))
