"""The only definition of what a worker may take."""

from copy import copy

from django.db.models import BooleanField
from django.db.models.expressions import RawSQL

from ...models import WorkflowStatus
from .. import db


def claimable(where: str) -> str:
    """The ORM's query as SQL, for a stage to embed. `where` narrows it to that stage's choice."""
    queryset = (
        WorkflowStatus.objects.filter(RawSQL("state = 'enqueued'", (), BooleanField()))
        .filter(RawSQL(where, (), BooleanField()))
        .order_by("rank")
        .select_for_update(skip_locked=True, no_key=True)
        .values("id")
    )
    # Django compiles a locking query only for a transaction, and nothing is to be sent yet.
    as_in_transaction = copy(db.connection())
    vars(as_in_transaction)["get_autocommit"] = lambda: False
    return str(queryset.query.get_compiler(connection=as_in_transaction).as_sql()[0])
