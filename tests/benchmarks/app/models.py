from django.db import models


class Entry(models.Model):
    number = models.IntegerField(primary_key=True)

    class Meta:
        managed = False

    def __str__(self):
        return str(self.number)
