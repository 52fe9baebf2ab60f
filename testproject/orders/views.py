from django import forms
from django.http import JsonResponse
from django.shortcuts import get_object_or_404

from django_durable_queues import WorkflowFinished
from testproject.orders.models import Order
from testproject.orders.workflows import fulfil_order
from testproject.shop.following import handle_or_404
from testproject.shop.forms import TextField
from testproject.shop.webhooks import webhook

DAY = 24 * 60 * 60


class OrderForm(forms.Form):
    address = TextField(max_length=200)
    cents = forms.IntegerField(min_value=1, max_value=10**9)
    approve_within = forms.FloatField(min_value=0, max_value=30 * DAY, required=False)


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(name, name) for name in ("approve", "reject", "cancel")])


@webhook(OrderForm)
def place(request, address, cents, approve_within):
    # ATOMIC_REQUESTS commits the order and its workflow together.
    order = Order.objects.create(address=address, cents=cents)
    handle = fulfil_order.enqueue(order.pk, DAY if approve_within is None else approve_within)
    order.workflow_id = handle.id
    order.save(update_fields=["workflow_id"])
    return JsonResponse({"id": handle.id})


@webhook(DecisionForm)
def decide(request, id, decision):
    order = get_object_or_404(Order.objects.select_for_update(no_key=True), workflow_id=id)
    # Only the first decision counts, or a cancel could refund an order that is being shipped.
    if order.decided or not _tell(handle_or_404(id), decision):
        return JsonResponse({"errors": {"decision": ["It is too late for that."]}}, status=409)
    order.decided = True
    order.save(update_fields=["decided"])
    return JsonResponse({"id": order.workflow_id})


def _tell(handle, decision):
    """False if the workflow has ended."""
    if decision == "cancel":
        return handle.cancel()
    try:
        handle.send(decision == "approve", "approval")
    except WorkflowFinished:
        return False
    return True
