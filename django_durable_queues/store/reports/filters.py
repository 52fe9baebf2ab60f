"""The conditions by which people select workflows, and the names that they choose from."""

from uuid import UUID

from django.db.models import Exists, F, Func, OuterRef, Q, QuerySet, Subquery, TextField

from ...models import Failure, Queue, Worker
from ...models.workflow import UNSTARTED


def last_error() -> Subquery:
    """The type of a workflow's last error. The sum keeps the planner off the primary key."""
    return Subquery(_failures().order_by((F("id") + 0).desc()).values("error_type")[:1])


def failed_with(error_type: str) -> Q:
    """Narrower than a condition on `last_error`, but the planner can make it a join."""
    last = _failures().filter(attempt=OuterRef("attempt"), error_type=error_type)
    return Q(Exists(last), state="failed")


def _failures() -> QuerySet[Failure]:
    return Failure.objects.filter(workflow=OuterRef("id"))


def labelled(*labels: str) -> Q:
    return Q(labels__contains=list(labels), labels__isnull=False)


def keyed(*keys: str) -> Q:
    return Q(idempotency_key__in=keys) | Q(dedup_key__in=keys) | Q(partition_key__in=keys)


def search(text: str) -> Q:
    """By id or by any key. Blank text matches everything."""
    return Q(id__in=_ids(text)) | keyed(text, text.strip()) if text.strip() else Q()


def indexed_search(text: str) -> list[Q]:
    """The parts of `search` that an index answers."""
    keys = [text, text.strip()]
    active = [Q(state="enqueued"), Q(state="running"), Q(holds_turn=True)]
    return [
        Q(idempotency_key__in=keys),
        *(Q(id=id) for id in _ids(text)),
        Q(dedup_key__in=keys) & UNSTARTED,
        *(Q(partition_key__in=keys) & each for each in active),
    ]


def _ids(text: str) -> list[UUID]:
    try:
        return [UUID(text.strip())]
    except ValueError:
        return []


def queue_names() -> set[str]:
    """Those that a worker has served or an operator has changed."""
    return {*Queue.objects.values_list("name", flat=True)}


def workflow_names() -> set[str]:
    """Those that any worker knows."""
    names = Func("workflows", function="jsonb_object_keys", output_field=TextField())
    return {*Worker.objects.values_list(names, flat=True).distinct()}
