"""Values as a page shows them."""

import re
from collections.abc import Callable, Container, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils.formats import date_format, number_format
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe
from django.utils.text import Truncator
from django.utils.timezone import is_aware, localtime
from django.utils.translation import gettext as _

from .. import readable
from ..limits import Limits
from ..models import WorkflowStatus
from ..readable import duration
from ..store.reports.counts import Count
from ..text import printable, shorten

ID = r"[0-9a-f]{8}-[0-9a-f-]{27}"


class Table(NamedTuple):
    """A section of a page, for `table.html`."""

    id: str
    title: object
    headings: Sequence[object]
    rows: Sequence[Sequence[object]]
    # What it says in place of rows, and under them.
    empty: object = ""
    note: object = ""
    figures: bool = False


def badge(kind: str, label: object) -> str:
    return format_html('<span class="dq-badge dq-{}">{}</span>', kind, label)


def state(workflow: WorkflowStatus) -> str:
    label = _("cancelling") if workflow.cancelling else workflow.get_state_display()
    return badge(workflow.state, label)


def workflow(row: WorkflowStatus) -> str:
    return format_html('{} <span class="dq-id">{}</span>', dotted(row.name), row.id)


def link(text: object, url: str | None) -> str:
    return format_html('<a href="{}">{}</a>', url, text) if url else format_html("{}", text)


def linked(text: str, url: Callable[[object], str], ids: Container[str] | None = None) -> str:
    """Plain text in which these ids, or all, are links, and what is in backticks is code."""

    def mark(part: str) -> str:
        if len(part) > 2 and part[0] == part[-1] == "`":
            return format_html("<code>{}</code>", part[1:-1])
        wanted = re.fullmatch(ID, part) if ids is None else part in ids
        return link(part, url(part) if wanted else None)

    parts = re.split(f"(`[^`]+`|{ID})", text)
    return format_html_join("", "{}", ([mark(part)] for part in parts))


def line(text: str | None, length: int = 200) -> str:
    """A user's text, short and on one line."""
    return printable(Truncator((text or "")[: 2 * length]).chars(length))


def summary(text: str, length: int = 200) -> str:
    """As `line`, for a message or a value whose line breaks are only its layout."""
    return line(" ".join(map(str.strip, text[: 10 * length].splitlines())), length)


def block(text: str, length: int = readable.MAX_SHOWN) -> str:
    shown = printable(shorten(text, length), keep="\n\t")
    return format_html('<pre class="dq-text">{}</pre>', shown)


def number(value: int) -> str:
    return str(value) if value < 1000 else number_format(value, force_grouping=True)


def amount(value: float) -> str:
    """With a decimal only where it matters."""
    if value >= 10 or round(value, 1) == round(value):
        return number(round(value))
    return number_format(round(value, 1), 1)


def rate(per_second: float) -> str:
    if not per_second or per_second >= 1:
        return _("%(count)s/s") % {"count": amount(per_second)}
    if per_second * 60 >= 1:
        return _("%(count)s/min") % {"count": amount(per_second * 60)}
    return _("%(count)s/h") % {"count": amount(per_second * 3600)}


def count(count: Count) -> str:
    return ("" if count.exact else "≈\N{NO-BREAK SPACE}") + number(count.rounded)


def seconds(length: float) -> str:
    """A duration that may be very short."""
    if 0 < length < 1:
        return _("%(count)s ms") % {"count": amount(length * 1000)}
    if 0 < length < 10:
        return _("%(count)s s") % {"count": amount(length)}
    return duration(timedelta(seconds=length))


def relative(value: datetime, now: datetime) -> str:
    """How long ago or how soon, with the exact time under the pointer."""
    ahead = value > now
    text = _("in %(duration)s") % {"duration": duration(value - now)} if ahead else ago(now - value)
    return format_html('<span title="{}">{}</span>', moment(value), text)


def ago(length: timedelta) -> str:
    return _("%(duration)s ago") % {"duration": duration(length)}


def moment(value: datetime) -> str:
    """To the second, which the admin's own format leaves out."""
    local = localtime(value) if is_aware(value) else value
    return f"{date_format(local)} {local:%H:%M:%S}"


def dotted(name: str) -> str:
    """A name that may wrap after its dots."""
    return format_html_join(mark_safe(".<wbr>"), "{}", ([part] for part in name.split(".")))


def limits(limits: Limits) -> str:
    """In the words of the declaration, which are what a reader will search the code for."""
    return str(limits) if limits.to_json() else _("no limit")


def short_value(text: str, length: int) -> str:
    """As plain text, from the first characters of a stored value that has `length` in all."""
    if len(text) < length:
        return f"{text} " + _("[%(count)s characters cut]") % {"count": number(length - len(text))}
    return readable.value(text) or text


def stored(text: str, show: Callable[[str], str | None]) -> str:
    if (shown := show(text)) is not None:
        return block(shown)
    if len(text) > readable.MAX_DECODED:
        reason = _("This value is large, so it is shown shortened and as stored.")
    else:
        reason = _("This value cannot be decoded here, so it is shown as stored.")
    return format_html('{}<span class="dq-note">{}</span>', block(text), reason)
