"""A worker's database calls without its process, so that a test decides their order."""

from datetime import timedelta
from uuid import uuid4

from django.db.models.functions import Now
from django.utils import timezone

from django_durable_queues import values
from django_durable_queues.models import Queue, Worker, WorkflowStatus
from django_durable_queues.store import db, workers
from django_durable_queues.store.claim.asks import Ask, read
from django_durable_queues.store.claim.locks import locks
from django_durable_queues.store.claim.statement import claim
from django_durable_queues.store.error import Error
from django_durable_queues.store.finish import failed, finish
from django_durable_queues.store.planner import by_index
from django_durable_queues.store.promote import promote
from django_durable_queues.worker.options import Options
from django_durable_queues.worker.registration import Registration


class Claimant:
    """All of them have the test process's pid and, unless given another, its host name."""

    def __init__(self, host=None, without=(), **options):
        self.id = str(uuid4())
        self.host, self.without, self.options = host, without, Options(**options)
        Registration(self.id, self.options).register()
        # No supervisor renews it, and a slow test must not outlast it.
        Worker.objects.filter(id=self.id).update(lease_expires_at=Now() + timedelta(hours=1))
        if host or without:
            row = Worker.objects.get(id=self.id)
            row.host = host or row.host
            for workflow in without:
                del row.workflows[workflow.name]
            row.save()

    def ask(self, queue="default", total=1, **changes):
        row = Queue.objects.get(name=queue)
        fields = {"version": row.version, "threads": total, "coroutines": total, **changes}
        return Ask(queue=queue, limits=row.limits, total=total, **fields)

    def answer(self, ask):
        with by_index():
            db.execute(*locks(self.id, [ask]))
            return read(db.execute(*claim(self.id, ask)))

    def claim(self, queue="default", total=1, **changes):
        return self.answer(self.ask(queue, total, **changes)).claimed

    def store(self, outcome):
        """The state that the outcome led to, or None if it was refused."""
        return next((state for _, state, _ in db.execute(*finish(self.id, [outcome]))), None)

    def succeed(self, claimed, value=None):
        outcome = {"id": claimed.id, "claim": claimed.claim, "state": "succeeded"}
        return self.store({**outcome, "result": values.encode(value, "result")})

    def fail(self, claimed, error=None):
        return self.store(failed(claimed.id, claimed.claim, Error.of(error or ValueError("boom"))))

    def promote(self, *handles):
        """Put due workflows in line, as if the time of these had come."""
        asleep = WorkflowStatus.objects.filter(
            id__in=ids(handles), state__in=["delayed", "waiting"]
        )
        asleep.update(due_at=timezone.now() - timedelta(seconds=1))
        db.execute(*promote())

    def expire(self):
        ago = timezone.now() - timedelta(hours=1)
        Worker.objects.filter(id=self.id).update(lease_expires_at=ago)

    def leave(self, crash=None):
        return workers.remove(self.id, crash)


def ids(workflows):
    return [each.id for each in workflows]


def handle_in(state, workflow):
    """Enqueue the workflow on its otherwise empty queue, and bring it to this state."""
    handle = workflow.using(run_after=3600 if state == "delayed" else None).enqueue()
    if state == "cancelled":
        handle.cancel()
    elif state in ("running", "succeeded", "failed"):
        worker = Claimant()
        (claimed,) = worker.claim(workflow.queue)
        if state != "running":
            (worker.succeed if state == "succeeded" else worker.fail)(claimed)
    assert handle.status() == state
    return handle
