"""Workers' rows, their leases, and recovering their workflows."""

from collections.abc import Collection, Container, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import DateTimeField, Exists, Func, OuterRef, QuerySet
from django.db.models.functions import Now

from .. import conf
from ..models import Step, Worker, WorkflowStatus
from . import db, schedules
from .connections import sessions
from .finish import Outcome, again, crashed, finish
from .queues import redeclare
from .sql import NOW, WORKER, Statement, to_json


class Recovered(NamedTuple):
    id: str
    name: str
    state: str
    error: str


def _lease() -> timedelta:
    return timedelta(seconds=conf.get().lease)


def _running_on(worker: str) -> QuerySet[WorkflowStatus]:
    return WorkflowStatus.objects.filter(state="running", worker_id=worker)


def register(worker: str, **fields: Any) -> bool:
    """Add or update a worker's row, once its earlier transactions have ended. True if added."""
    with db.atomic():
        _, added = Worker.objects.update_or_create(
            id=worker,
            defaults=fields,
            create_defaults=fields | {"lease_expires_at": Now() + _lease()},
        )
        redeclare(fields["queues"])
        schedules.redeclare()
    return added


def release_unknown(worker: str, known: Container[tuple[str, int]]) -> set[tuple[str, int]]:
    """Put back claims whose reply never reached the worker. Return the claims that it holds."""
    rows = _running_on(worker).values_list("id", "claim", "attempt")
    attempts = {(str(id), claim): attempt for id, claim, attempt in rows}
    if unknown := [again(*key, attempt) for key, attempt in attempts.items() if key not in known]:
        db.execute(*finish(worker, unknown))
    return {key for key in attempts if key in known}


def renew(workers: Collection[str], memory: Mapping[str, int] | None = None) -> set[str]:
    """Extend leases on the database's clock, and return the workers that still had one."""
    sql = f"""
        UPDATE {WORKER} SET heartbeat_at = {NOW}, lease_expires_at = {NOW} + %(lease)s,
            memory = coalesce((%(memory)s::jsonb -> id::text)::bigint, memory)
        WHERE id = ANY(%(ids)s::uuid[]) RETURNING id::text"""
    params = {"ids": list(workers), "lease": _lease(), "memory": to_json(memory or {})}
    return {id for (id,) in db.execute(sql, params)}


def successors(worker: str) -> Statement:
    """The queues and the workflows of each live worker that came later and has other code."""
    sql = f"""
        SELECT DISTINCT ARRAY(SELECT jsonb_object_keys(later.queues)),
            ARRAY(SELECT jsonb_object_keys(later.workflows))
        FROM {WORKER} me, {WORKER} later
        WHERE me.id = %(worker)s AND later.started_at > me.started_at
            AND later.version <> me.version AND later.lease_expires_at > {NOW}"""
    return Statement(sql, {"worker": worker})


def remove(worker: str, crash: str | None, outcomes: Collection[Outcome] = ()) -> list[Recovered]:
    """Recover a stopped worker's workflows. `crash` is how it died, if that counts for them.

    `outcomes` are those that it could not store itself while their bodies still ran.
    """
    with db.atomic():
        row = Worker.objects.select_for_update().filter(id=worker).first()
        return _remove(row, crash, outcomes) if row else []


def reap() -> tuple[Worker, list[Recovered]] | None:
    """Recover the workflows of one worker whose lease has expired, if there is one."""
    # While the server was down nobody could renew, so after a restart all get a full lease.
    server_start = Func(function="pg_postmaster_start_time", output_field=DateTimeField())
    expired = Worker.objects.alias(server_start=server_start).filter(
        lease_expires_at__lt=Now(), server_start__lt=Now() - _lease()
    )
    with db.atomic():
        row = expired.select_for_update(skip_locked=True).first()
        return (row, _remove(row, f"The lease of worker {row} expired.")) if row else None


def _remove(worker: Worker, crash: str | None, known: Collection[Outcome] = ()) -> list[Recovered]:
    id = str(worker.id)
    sessions.end_marked(id)
    Worker.objects.filter(id=id).delete()
    redeclare(worker.queues)
    schedules.redeclare()
    own_steps = Step.objects.filter(workflow=OuterRef("id"), claim=OuterRef("claim"))
    running = _running_on(id).annotate(progressed=Exists(own_steps)).defer("arguments")
    names, outcomes = {}, []
    for row in running:
        key = str(row.id)
        names[key] = row.name
        # A new checkpoint shows that the workflow is not what keeps crashing.
        crashes = 0 if row.progressed else row.crashes
        if crash:
            allowed = worker.workflows[row.name]["max_recoveries"]
            outcomes.append(crashed(key, row.claim, row.attempt, crashes, allowed, crash))
        else:
            outcomes.append(again(key, row.claim, row.attempt + 1) | {"crashes": crashes})
    errors = {each["id"]: each["error"][:2] for each in [*outcomes, *known] if "error" in each}
    return [
        Recovered(key, names[key], state, ": ".join(errors.get(key, ())))
        for key, state, _ in db.execute(*finish(id, [*outcomes, *known]))
    ]
