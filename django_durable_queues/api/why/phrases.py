"""The parts that messages are made of: workflows, workers, times and errors, in words."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ...store.reports.situation import MAX_AHEAD, Entry, Process, Situation
from ...text import printable, shorten

# The most workflows or workers that one message names.
NAMED = 3


def span(seconds: float) -> str:
    if seconds < 120:
        return _("%s s") % f"{max(seconds, 0):.{1 if seconds < 10 else 0}f}"
    if seconds < 2 * 3600:
        return _("%d min") % round(seconds / 60)
    if seconds < 2 * 86400:
        return _("%d h") % round(seconds / 3600)
    return _("%d days") % round(seconds / 86400)


def join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def listed(first: Sequence[str], count: int) -> str:
    text = "; ".join(first)
    if count > len(first):
        return _("%(first)s; and %(count)d more") % {"first": text, "count": count - len(first)}
    return text


class Phrases:
    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.workflow = situation.workflow
        self.limits = situation.limits
        # The ids of the other workflows that have been named.
        self.related: list[str] = []

    def fill(self, template: str, **values: object) -> str:
        workflow = self.workflow
        own = {"queue": workflow.queue, "name": workflow.name, "key": workflow.key}
        quoted = {name: repr(text) for name, text in own.items()}
        return printable(template % {**quoted, "argument": shlex.quote(workflow.queue), **values})

    def held(self, holders: Sequence[Entry]) -> str:
        each = _("%(holder)s on %(worker)s for %(span)s")
        first = [self.fill(each, holder=self.name(h), **self.where(h)) for h in holders[:NAMED]]
        what = ngettext("The slot is held by %s.", "The slots are held by %s.", len(holders))
        return what % listed(first, len(holders)) if holders else ""

    def place(self) -> str:
        ahead = self.situation.ahead
        if ahead >= MAX_AHEAD:
            return _("At least %d enqueued workflows are ahead of it.") % ahead
        what = ngettext(
            "%d enqueued workflow is ahead of it.", "%d enqueued workflows are ahead of it.", ahead
        )
        return what % ahead if ahead else ""

    def wait(self, kind: str, target: str, key: str) -> str:
        if kind == "message":
            what = _("a message on the topic %(topic)r") if key else _("a message")
            return self.fill(
                _("%(message)s, which handle.send() gives it"), message=what % {"topic": key}
            )
        self.related.append(target)
        if kind == "event":
            return self.fill(_("the event %(event)r of workflow %(id)s"), event=key, id=target)
        return self.fill(_("the end of workflow %(id)s"), id=target)

    def last_error(self) -> str:
        if not self.situation.error:
            return ""
        first_line = ": ".join(filter(None, self.situation.error)).strip().partition("\n")[0]
        error = shorten(first_line, 300)
        return self.fill(_("Its last error was “%(error)s”."), error=error)

    def name(self, entry: Entry) -> str:
        self.related.append(entry.id)
        return f"{entry.name} {entry.id}"

    def worker_of(self, entry: Entry) -> Process | None:
        return next((each for each in self.situation.workers if each.id == entry.worker), None)

    def where(self, entry: Entry) -> dict[str, str]:
        worker, now = self.worker_of(entry), self.situation.now
        place = self.workers([worker]) if worker else _("a worker")
        if worker and not worker.live:
            place = _("%s (whose lease has expired)") % place
        return {"worker": place, "span": span(now - (entry.started_at or now))}

    def workers(self, workers: Sequence[Process]) -> str:
        return listed([printable(f"{w.host}:{w.pid}") for w in workers[:NAMED]], len(workers))

    def time(self, moment: float | None) -> str:
        if moment is None:
            return ""
        local = datetime.fromtimestamp(moment, UTC).astimezone(timezone.get_current_timezone())
        text, left = f"{local:%Y-%m-%d %H:%M:%S %Z}", moment - self.situation.now
        return (
            _("%(time)s (in %(span)s)") % {"time": text, "span": span(left)} if left > 0 else text
        )
