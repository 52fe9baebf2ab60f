from django.db import models


class Product(models.Model):
    """Has no unique constraint, so that a page that was stored twice would show."""

    import_id = models.TextField(db_index=True)
    name = models.TextField()

    def __str__(self) -> str:
        return self.name
