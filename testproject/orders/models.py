from django.db import models


class Order(models.Model):
    address = models.TextField()
    cents = models.PositiveIntegerField()
    status = models.TextField(default="placed")
    decided = models.BooleanField(default=False)
    workflow_id = models.TextField(db_index=True)

    def __str__(self) -> str:
        return f"order {self.pk}"


class Reservation(models.Model):
    """Stock that is set aside. Nothing but the step's own promise keeps it to one for an order."""

    order = models.ForeignKey(Order, models.CASCADE)

    def __str__(self) -> str:
        return f"reservation for {self.order}"


class Payment(models.Model):
    """Stands in for a payment provider's books. It takes each idempotency key once."""

    key = models.TextField(unique=True)
    order = models.ForeignKey(Order, models.CASCADE)
    cents = models.IntegerField()

    def __str__(self) -> str:
        return f"{self.cents} cents for {self.order}"
