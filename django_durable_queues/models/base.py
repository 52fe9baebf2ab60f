"""What the tables share."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

from django.db import models

from .. import conf


class Manager[M: models.Model](models.Manager[M]):
    """Reads and writes `DATABASE` whatever the routers say, since a replica would lag."""

    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().using(self._db or conf.get().database)


class Table(models.Model):
    objects: ClassVar[Manager[Self]] = Manager()

    class Meta:
        abstract = True
        # What foreign keys and `refresh_from_db` read through.
        base_manager_name = "objects"
        # So that `migrate` passes over a project's other databases.
        required_db_vendor = "postgresql"


if TYPE_CHECKING:
    BigIntegerField = models.BigIntegerField[int, int]
    Field = models.Field[Any, Any]
else:
    BigIntegerField, Field = models.BigIntegerField, models.Field


class SequenceField(BigIntegerField):
    """A number that the database draws from the column's own sequence."""

    def db_type_suffix(self, connection: Any) -> str | None:
        return models.BigAutoField().db_type_suffix(connection)


class StoredField(models.GeneratedField):
    def _check_supported(self, databases: object) -> list[Any]:
        """Every PostgreSQL has these, and asking would make `manage.py check` need a database."""
        return []


class IdsField(Field):
    """An array of workflow ids, which only SQL reads."""

    def db_type(self, connection: Any) -> str:
        return "uuid[]"


class GinIndex(models.Index):
    """Django's own would make every project install django.contrib.postgres."""

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **kwargs: Any) -> Any:
        return super().create_sql(model, schema_editor, " USING gin", **kwargs)


def reference(to: str, **options: Any) -> Any:
    """A foreign key that is not enforced, since that would lock the target at each write."""
    options.setdefault("db_index", False)
    return models.ForeignKey(to, models.DO_NOTHING, db_constraint=False, **options)
