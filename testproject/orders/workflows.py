"""An order: reserve, charge, wait for approval and ship, or else refund."""

from django.db.models import Sum

from django_durable_queues import current, recv, step, workflow
from testproject.orders.models import Order, Payment, Reservation
from testproject.shop.runs import work


class Undeliverable(Exception):
    pass


@step(atomic=True)
def reserve(order_id: int) -> None:
    work("reserve")
    Reservation.objects.create(order_id=order_id)


@step(retries=5, retry_on=ConnectionError)
def charge(order_id: int) -> None:
    work("charge")
    _pay(order_id, Order.objects.get(pk=order_id).cents)


@step(retries=5, retry_on=ConnectionError)
def ship(order_id: int) -> None:
    if Order.objects.get(pk=order_id).address.lower() == "nowhere":
        raise Undeliverable("The carrier does not go there.")
    work("ship", seconds=1.5)


@step(retries=5, retry_on=ConnectionError)
def refund(order_id: int) -> None:
    work("refund")
    if paid := Payment.objects.filter(order=order_id).aggregate(paid=Sum("cents"))["paid"]:
        _pay(order_id, -paid)


@step(atomic=True)
def close(order_id: int, status: str) -> None:
    Reservation.objects.filter(order=order_id).delete()
    Order.objects.filter(pk=order_id).update(status=status)


@workflow
def undo_order(workflow_id: str) -> None:
    order = Order.objects.get(workflow_id=workflow_id)
    refund(order.pk)
    close(order.pk, "cancelled")


@workflow(on_cancel=undo_order)
def fulfil_order(order_id: int, approve_within: float) -> str:
    reserve(order_id)
    charge(order_id)
    status = _ship_if_approved(order_id, approve_within)
    if status != "shipped":
        refund(order_id)
    close(order_id, status)
    return status


def _ship_if_approved(order_id: int, approve_within: float) -> str:
    try:
        if not recv("approval", timeout=approve_within):
            return "rejected"
    except TimeoutError:
        return "not approved in time"
    try:
        ship(order_id)
    except Undeliverable, ConnectionError:
        return "undeliverable"
    return "shipped"


def _pay(order_id: int, cents: int) -> None:
    # A crash before the checkpoint repeats the step, and the key makes that harmless.
    Payment.objects.get_or_create(key=current().step_key, order_id=order_id, cents=cents)
