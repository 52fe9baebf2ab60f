from django.db import models


class Entry(models.Model):
    number = models.IntegerField(primary_key=True)

    def __str__(self):
        return str(self.number)
