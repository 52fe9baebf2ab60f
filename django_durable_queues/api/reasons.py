"""The wording of `why()`: for each finding, the evidence and then the remedy."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from ..models.queue import FOREVER
from ..store.reports.situation import MAX_AHEAD, Entry, Process, Situation
from ..text import printable, shorten
from . import registry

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


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _listed(first: Sequence[str], count: int) -> str:
    text = "; ".join(first)
    if count > len(first):
        return _("%(first)s; and %(count)d more") % {"first": text, "count": count - len(first)}
    return text


class Reasons:
    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.workflow = situation.workflow
        self.limits = situation.limits
        self.related: list[str] = []

    def ended(self) -> str:
        workflow = self.workflow
        ago = span(self.situation.now - (workflow.finished_at or self.situation.now))
        if workflow.state == "succeeded":
            return self._say(_("It succeeded %(ago)s ago."), ago=ago)
        if workflow.state == "failed":
            halts = _("It halts its line until it is retried or cancelled.")
            return _join(
                self._say(_("It failed %(ago)s ago."), ago=ago),
                self._last_error(),
                halts if workflow.holds_turn else "",
                _("Retry it to run it again."),
            )
        expires_at = workflow.expires_at
        first_chance = workflow.started_at or workflow.finished_at or self.situation.now
        if expires_at and workflow.claim <= 1 and expires_at <= first_chance:
            what = _("It expired at %(time)s, before it could start.")
            return _join(self._say(what, time=self._time(expires_at)), _("Retry it to run it."))
        return _join(
            self._say(_("It was cancelled %(ago)s ago."), ago=ago), _("Retry it to run it.")
        )

    def running(self) -> str:
        what = _("Attempt %(attempt)d has run on %(worker)s for %(span)s.")
        lost = _("Any running `manage.py runworkers` will put it back in line.")
        stopping = _("It was cancelled, and keeps its slot until its body stops.")
        worker = self._worker_of(self.workflow)
        return _join(
            self._say(what, attempt=self.workflow.attempt, **self._where(self.workflow)),
            stopping if self.workflow.cancelling else "",
            "" if worker and worker.live else lost,
        )

    def delayed(self) -> str:
        if self.workflow.claim:
            what = _("Attempt %(attempt)d is due at %(time)s.")
        else:
            what = _("It joins the line at %(time)s, as its run_after or debounce asks.")
        return _join(
            self._say(what, attempt=self.workflow.attempt, time=self._time(self.workflow.due_at)),
            self._last_error(),
            _("Use “run now” in the admin to skip the wait."),
        )

    def waiting(self) -> str:
        situation, due_at = self.situation, self.workflow.due_at
        if not situation.waits:
            if due_at is None:
                return _("What it waited for has happened, and it is about to rejoin the line.")
            return self._say(_("It sleeps until %(time)s."), time=self._time(due_at))
        wanted = _listed([self._wait(*each) for each in situation.waits], situation.wait_count)
        return _join(
            self._say(_("It waits for %(wanted)s."), wanted=wanted),
            self._say(_("It gives up at %(time)s."), time=self._time(due_at)) if due_at else "",
        )

    def paused(self, until: float) -> str:
        if until >= FOREVER.timestamp():
            what = self._say(_("Queue %(queue)s is paused."))
        else:
            what = self._say(_("Queue %(queue)s is paused until %(time)s."), time=self._time(until))
        return _join(what, self._say(_("Resume it with `manage.py queues resume %(argument)s`.")))

    def no_worker(self) -> str:
        workers = self.situation.workers
        gone = [each for each in workers if each.serves]
        others = [each for each in workers if each.live and not each.serves]
        evidence = ""
        if gone:
            evidence = _("These are shutting down or have lost their lease: %s.") % self._some(gone)
        elif others:
            evidence = _("These serve only other queues: %s.") % self._some(others)
        renamed = _("If the queue was renamed, run `manage.py queues move %(argument)s NEW`.")
        return _join(
            self._say(_("No live worker serves queue %(queue)s.")),
            evidence,
            self._say(_("Start one with `manage.py runworkers --queue %(argument)s`.")),
            "" if self.workflow.queue in registry.queues else self._say(renamed),
        )

    def unknown_workflow(self, serving: Sequence[Process]) -> str:
        what = _(
            "No worker of queue %(queue)s (%(workers)s) has a workflow named %(name)s. Restart "
            "them with code that declares it or, if it was renamed, add this name to its aliases."
        )
        return self._say(what, workers=self._some(serving))

    def behind_turn(self, turn: Entry, known: bool) -> str:
        if turn.state == "running":
            what = _("It is behind %(turn)s, which has run on %(worker)s for %(span)s.")
        elif turn.state == "failed":
            what = _("It is behind %(turn)s, which failed and halts the line until it is retried.")
        elif turn.state == "delayed":
            what = _("It is behind %(turn)s, which keeps its turn and runs again at %(time)s.")
        elif turn.state == "waiting":
            what = _("It is behind %(turn)s, which keeps its turn while it sleeps or waits.")
        elif not known:
            what = _("It is behind %(turn)s, whose name no worker of this queue knows.")
        else:
            what = _("It is behind %(turn)s, which goes next.")
        return _join(
            self._in_order(),
            self._say(
                what, turn=self._name(turn), time=self._time(turn.due_at), **self._where(turn)
            ),
            self._place(),
            _("Ask why that one has not started.")
            if turn.state == "enqueued" and known
            else _("To go on without that one, cancel it."),
        )

    def behind(self, room: int) -> str:
        return _join(
            self._place(),
            _("There is room to start %d now.") % room,
            _("Add workers or raise the queue's limits to shorten the wait."),
        )

    def partition_concurrency(self, holders: Sequence[Entry]) -> str:
        what = _("Key %(key)s of queue %(queue)s is at its partition_concurrency of %(limit)d.")
        return self._full(what, self.limits.key_slots, holders, self.limits.ordered)

    def concurrency(self, holders: Sequence[Entry]) -> str:
        what = _("Queue %(queue)s is at its concurrency of %(limit)d.")
        fixed = self.limits.ordered and not self.limits.partitioned
        return self._full(what, self.limits.concurrency, holders, fixed)

    def host_concurrency(self, holders: Sequence[Entry]) -> str:
        what = _("Queue %(queue)s is at its host_concurrency of %(limit)d.")
        full = self._full(what, self.limits.host_concurrency, holders)
        return _join(full, _("A worker on another host would also add slots."))

    def worker_concurrency(self, holders: Sequence[Entry]) -> str:
        what = _("Queue %(queue)s is at its worker_concurrency of %(limit)d.")
        full = self._full(what, self.limits.worker_concurrency, holders)
        return _join(full, _("Another worker process would also add slots."))

    def rate_limit(self, opens: float, of_key: bool) -> str:
        if of_key:
            what = _(
                "Key %(key)s of queue %(queue)s has used up its partition_rate_limit of %(rates)s."
            )
        else:
            what = _("Queue %(queue)s has used up its rate_limit of %(rates)s.")
        rates = self.limits.partition_rate_limit if of_key else self.limits.rate_limit
        return _join(
            self._say(what, rates=" + ".join(map(str, rates))),
            self._say(_("The window opens at %(time)s."), time=self._time(opens)),
            self._place(),
            self._raise_it(),
        )

    def workers_busy(self, able: Sequence[Process], holders: Sequence[Entry]) -> str:
        what = _("The workers that can run it (%(workers)s) have no free slot.")
        remedy = _("Start more workers, or give `manage.py runworkers` more --%(pool)s.")
        return _join(
            self._say(what, workers=self._some(able)),
            self._held(holders),
            self._place(),
            self._say(remedy, pool=able[0].pools[self.workflow.name]),
        )

    def ready(self) -> str:
        return _(
            "Nothing holds it back, and a worker is about to start it. If that lasts, look for an "
            "open transaction that has locked it, as an enqueue with its dedup_key does."
        )

    def _say(self, template: str, **values: object) -> str:
        workflow = self.workflow
        own = {"queue": workflow.queue, "name": workflow.name, "key": workflow.key}
        quoted = {name: repr(text) for name, text in own.items()}
        return printable(template % {**quoted, "argument": shlex.quote(workflow.queue), **values})

    def _full(
        self, what: str, limit: int | None, holders: Sequence[Entry], fixed: bool = False
    ) -> str:
        remedy = _("It goes next, once that one has ended or is cancelled.")
        return _join(
            self._say(what, limit=limit),
            self._held(holders),
            self._place(),
            remedy if fixed else self._raise_it(),
        )

    def _raise_it(self) -> str:
        return self._say(
            _("Raise the limit in the admin, or with `manage.py queues limit %(argument)s`.")
        )

    def _in_order(self) -> str:
        if self.limits.partitioned:
            return self._say(_("Key %(key)s of queue %(queue)s runs in order."))
        return self._say(_("Queue %(queue)s runs in order."))

    def _held(self, holders: Sequence[Entry]) -> str:
        each = _("%(holder)s on %(worker)s for %(span)s")
        first = [self._say(each, holder=self._name(h), **self._where(h)) for h in holders[:NAMED]]
        what = ngettext("The slot is held by %s.", "The slots are held by %s.", len(holders))
        return what % _listed(first, len(holders)) if holders else ""

    def _place(self) -> str:
        ahead = self.situation.ahead
        if ahead >= MAX_AHEAD:
            return _("At least %d enqueued workflows are ahead of it.") % ahead
        what = ngettext(
            "%d enqueued workflow is ahead of it.", "%d enqueued workflows are ahead of it.", ahead
        )
        return what % ahead if ahead else ""

    def _wait(self, kind: str, target: str, key: str) -> str:
        if kind == "message":
            what = _("a message on the topic %(topic)r") if key else _("a message")
            return self._say(
                _("%(message)s, which handle.send() gives it"), message=what % {"topic": key}
            )
        self.related.append(target)
        if kind == "event":
            return self._say(_("the event %(event)r of workflow %(id)s"), event=key, id=target)
        return self._say(_("the end of workflow %(id)s"), id=target)

    def _last_error(self) -> str:
        if not self.situation.error:
            return ""
        first_line = ": ".join(filter(None, self.situation.error)).strip().partition("\n")[0]
        error = shorten(first_line, 300)
        return self._say(_("Its last error was “%(error)s”."), error=error)

    def _name(self, entry: Entry) -> str:
        self.related.append(entry.id)
        return f"{entry.name} {entry.id}"

    def _worker_of(self, entry: Entry) -> Process | None:
        return next((each for each in self.situation.workers if each.id == entry.worker), None)

    def _where(self, entry: Entry) -> dict[str, str]:
        worker, now = self._worker_of(entry), self.situation.now
        place = self._some([worker]) if worker else _("a worker")
        if worker and not worker.live:
            place = _("%s (whose lease has expired)") % place
        return {"worker": place, "span": span(now - (entry.started_at or now))}

    def _some(self, workers: Sequence[Process]) -> str:
        return _listed([printable(f"{w.host}:{w.pid}") for w in workers[:NAMED]], len(workers))

    def _time(self, moment: float | None) -> str:
        if moment is None:
            return ""
        local = datetime.fromtimestamp(moment, UTC).astimezone(timezone.get_current_timezone())
        text, left = f"{local:%Y-%m-%d %H:%M:%S %Z}", moment - self.situation.now
        return (
            _("%(time)s (in %(span)s)") % {"time": text, "span": span(left)} if left > 0 else text
        )
