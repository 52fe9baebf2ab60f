"""The wording of `why()`: for each finding, the evidence and then the remedy."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from ...models.queue import FOREVER
from ...store.reports.situation import Entry, Process
from .. import registry
from .phrases import Phrases, join, listed, span


class Messages(Phrases):
    def ended(self) -> str:
        workflow = self.workflow
        ago = span(self.situation.now - (workflow.finished_at or self.situation.now))
        if workflow.state == "succeeded":
            return self.fill(_("It succeeded %(ago)s ago."), ago=ago)
        if workflow.state == "failed":
            halts = _("It halts its line until it is retried or cancelled.")
            return join(
                self.fill(_("It failed %(ago)s ago."), ago=ago),
                self.last_error(),
                halts if workflow.holds_turn else "",
                _("Retry it to run it again."),
            )
        expires_at = workflow.expires_at
        first_chance = workflow.started_at or workflow.finished_at or self.situation.now
        if expires_at and workflow.claim <= 1 and expires_at <= first_chance:
            what = _("It expired at %(time)s, before it could start.")
            return join(self.fill(what, time=self.time(expires_at)), _("Retry it to run it."))
        return join(
            self.fill(_("It was cancelled %(ago)s ago."), ago=ago), _("Retry it to run it.")
        )

    def running(self) -> str:
        what = _("Attempt %(attempt)d has run on %(worker)s for %(span)s.")
        lost = _("Any running `manage.py runworkers` will put it back in line.")
        stopping = _("It was cancelled, and keeps its slot until its body stops.")
        worker = self.worker_of(self.workflow)
        return join(
            self.fill(what, attempt=self.workflow.attempt, **self.where(self.workflow)),
            stopping if self.workflow.cancelling else "",
            "" if worker and worker.live else lost,
        )

    def delayed(self) -> str:
        if self.workflow.claim:
            what = _("Attempt %(attempt)d is due at %(time)s.")
        else:
            what = _("It joins the line at %(time)s, as its run_after or debounce asks.")
        return join(
            self.fill(what, attempt=self.workflow.attempt, time=self.time(self.workflow.due_at)),
            self.last_error(),
            _("Use “run now” in the admin to skip the wait."),
        )

    def waiting(self) -> str:
        situation, due_at = self.situation, self.workflow.due_at
        if not situation.waits:
            if due_at is None:
                return _("What it waited for has happened, and it is about to rejoin the line.")
            return self.fill(_("It sleeps until %(time)s."), time=self.time(due_at))
        wanted = listed([self.wait(*each) for each in situation.waits], situation.wait_count)
        return join(
            self.fill(_("It waits for %(wanted)s."), wanted=wanted),
            self.fill(_("It gives up at %(time)s."), time=self.time(due_at)) if due_at else "",
        )

    def paused(self, until: float) -> str:
        if until >= FOREVER.timestamp():
            what = self.fill(_("Queue %(queue)s is paused."))
        else:
            what = self.fill(_("Queue %(queue)s is paused until %(time)s."), time=self.time(until))
        return join(what, self.fill(_("Resume it with `manage.py queues resume %(argument)s`.")))

    def no_worker(self) -> str:
        workers = self.situation.workers
        gone = [each for each in workers if each.serves]
        others = [each for each in workers if each.live and not each.serves]
        evidence = ""
        if gone:
            what = _("These are shutting down or have lost their lease: %s.")
            evidence = what % self.workers(gone)
        elif others:
            evidence = _("These serve only other queues: %s.") % self.workers(others)
        renamed = _("If the queue was renamed, run `manage.py queues move %(argument)s NEW`.")
        return join(
            self.fill(_("No live worker serves queue %(queue)s.")),
            evidence,
            self.fill(_("Start one with `manage.py runworkers --queue %(argument)s`.")),
            "" if self.workflow.queue in registry.queues else self.fill(renamed),
        )

    def unknown_workflow(self, serving: Sequence[Process]) -> str:
        what = _(
            "No worker of queue %(queue)s (%(workers)s) has a workflow named %(name)s. Restart "
            "them with code that declares it or, if it was renamed, add this name to its aliases."
        )
        return self.fill(what, workers=self.workers(serving))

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
        return join(
            self._in_order(),
            self.fill(what, turn=self.name(turn), time=self.time(turn.due_at), **self.where(turn)),
            self.place(),
            _("Ask why that one has not started.")
            if turn.state == "enqueued" and known
            else _("To go on without that one, cancel it."),
        )

    def behind(self, room: int) -> str:
        return join(
            self.place(),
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
        return join(full, _("A worker on another host would also add slots."))

    def worker_concurrency(self, holders: Sequence[Entry]) -> str:
        what = _("Queue %(queue)s is at its worker_concurrency of %(limit)d.")
        full = self._full(what, self.limits.worker_concurrency, holders)
        return join(full, _("Another worker process would also add slots."))

    def rate_limit(self, opens: float, of_key: bool) -> str:
        if of_key:
            what = _(
                "Key %(key)s of queue %(queue)s has used up its partition_rate_limit of %(rates)s."
            )
        else:
            what = _("Queue %(queue)s has used up its rate_limit of %(rates)s.")
        rates = self.limits.partition_rate_limit if of_key else self.limits.rate_limit
        return join(
            self.fill(what, rates=" + ".join(map(str, rates))),
            self.fill(_("The window opens at %(time)s."), time=self.time(opens)),
            self.place(),
            self._raise_it(),
        )

    def workers_busy(self, able: Sequence[Process], holders: Sequence[Entry]) -> str:
        what = _("The workers that can run it (%(workers)s) have no free slot.")
        remedy = _("Start more workers, or give `manage.py runworkers` more --%(pool)s.")
        return join(
            self.fill(what, workers=self.workers(able)),
            self.held(holders),
            self.place(),
            self.fill(remedy, pool=able[0].pools[self.workflow.name]),
        )

    def ready(self) -> str:
        return _(
            "Nothing holds it back, and a worker is about to start it. If that lasts, look for an "
            "open transaction that has locked it, as an enqueue with its dedup_key does."
        )

    def _full(
        self, what: str, limit: int | None, holders: Sequence[Entry], fixed: bool = False
    ) -> str:
        remedy = _("It goes next, once that one has ended or is cancelled.")
        return join(
            self.fill(what, limit=limit),
            self.held(holders),
            self.place(),
            remedy if fixed else self._raise_it(),
        )

    def _raise_it(self) -> str:
        return self.fill(
            _("Raise the limit in the admin, or with `manage.py queues limit %(argument)s`.")
        )

    def _in_order(self) -> str:
        if self.limits.partitioned:
            return self.fill(_("Key %(key)s of queue %(queue)s runs in order."))
        return self.fill(_("Queue %(queue)s runs in order."))
