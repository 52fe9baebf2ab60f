"""Values as a page shows them."""

from collections.abc import Callable
from datetime import datetime, timedelta
from pprint import pformat

from django.utils.formats import date_format, number_format
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe
from django.utils.timezone import is_aware, localtime
from django.utils.translation import gettext as _

from .. import arguments, values
from ..limits import Limits
from ..store.load import Count
from ..text import printable, shorten

MAX_SHOWN = 10_000
# Laying out a longer value would take seconds, only for most of it to be cut.
MAX_DECODED = 100_000


def badge(kind: str, label: object) -> str:
    return format_html('<span class="dq-badge dq-{}">{}</span>', kind, label)


def block(text: str) -> str:
    shown = printable(shorten(text, MAX_SHOWN), keep="\n\t")
    return format_html('<pre class="dq-text">{}</pre>', shown)


def number(value: int) -> str:
    return number_format(value, force_grouping=True)


def count(count: Count) -> str:
    if count.exact:
        return number(count.value)
    # A sample is good for two digits at most.
    return f"≈\N{NO-BREAK SPACE}{number(round(count.value, 2 - len(str(count.value))))}"


def duration(length: timedelta) -> str:
    minutes, seconds = divmod(max(int(length.total_seconds()), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = {"days": days, "hours": hours, "minutes": minutes, "seconds": seconds}
    if days:
        return _("%(days)d d %(hours)d h") % parts
    if hours:
        return _("%(hours)d h %(minutes)d min") % parts
    if minutes:
        return _("%(minutes)d min %(seconds)d s") % parts
    return _("%(seconds)d s") % parts


def ago(length: timedelta) -> str:
    return _("%(duration)s ago") % {"duration": duration(length)}


def moment(value: datetime) -> str:
    """To the second, which the admin's own format leaves out."""
    local = localtime(value) if is_aware(value) else value
    return f"{date_format(local)} {date_format(local, 'H:i:s')}"


def dotted(name: str) -> str:
    """A name that may wrap after its dots."""
    return format_html_join(mark_safe(".<wbr>"), "{}", ([part] for part in name.split(".")))


def limits(limits: Limits) -> str:
    """In the words of the declaration, which are what a reader will search the code for."""
    return str(limits) if limits.to_json() else _("no limit")


def stored_result(text: str) -> str:
    return _stored(text, lambda: _python(values.decode(text)))


def stored_arguments(text: str) -> str:
    def one_per_line() -> str:
        args, kwargs = arguments.decode(text)
        lines = [*map(_python, args), *(f"{name}={_python(v)}" for name, v in kwargs.items())]
        return ",\n".join(lines) or "()"

    return _stored(text, one_per_line)


def _python(value: object) -> str:
    return pformat(value, sort_dicts=False)


def _stored(text: str, decode: Callable[[], str]) -> str:
    if len(text) > MAX_DECODED:
        return _as_stored(text, _("This value is large, so it is shown shortened and as stored."))
    try:
        return block(decode())
    except (ValueError, LookupError):
        return _as_stored(text, _("This value cannot be decoded here, so it is shown as stored."))


def _as_stored(text: str, reason: str) -> str:
    return format_html('{}<span class="dq-note">{}</span>', block(text), reason)
