"""What the tables share."""

from typing import TYPE_CHECKING, Any, TypeVar

from django.db import models

from .. import conf

M = TypeVar("M", bound=models.Model)


class Manager(models.Manager[M]):
    """Reads and writes `DATABASE` whatever the routers say, since a replica would lag."""

    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().using(self._db or conf.get().database)


if TYPE_CHECKING:
    BigIntegerField = models.BigIntegerField[int, int]
else:
    BigIntegerField = models.BigIntegerField


class SequenceField(BigIntegerField):
    """A number that the database draws from the column's own sequence."""

    def db_type_suffix(self, connection: Any) -> str | None:
        return models.BigAutoField().db_type_suffix(connection)


def reference(to: str, **options: Any) -> Any:
    """A foreign key that is not enforced, since that would lock the target at each write."""
    options.setdefault("db_index", False)
    return models.ForeignKey(to, models.DO_NOTHING, db_constraint=False, **options)
