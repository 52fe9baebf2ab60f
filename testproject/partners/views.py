from django.http import JsonResponse
from django.urls import reverse

from testproject.partners import stand_ins
from testproject.partners.workflows import deliver_webhook, fetch_price
from testproject.shop.forms import BatchForm, TextField
from testproject.shop.webhooks import webhook


class CustomerForm(BatchForm):
    customer = TextField(max_length=100)


@webhook(CustomerForm)
def notify_customer(request, customer, count):
    url = _on_loopback(request, stand_ins.customer_inbox)
    deliver = deliver_webhook.using(partition_key=customer)
    handles = deliver.enqueue_many((url, customer, number) for number in range(1, count + 1))
    return JsonResponse({"ids": [handle.id for handle in handles]})


@webhook(BatchForm)
def fetch_prices(request, count):
    url = _on_loopback(request, stand_ins.price_service)
    handles = fetch_price.enqueue_many((url, number) for number in range(1, count + 1))
    return JsonResponse({"ids": [handle.id for handle in handles]})


def _on_loopback(request, view):
    # The port of the server's own socket. The Host header would let a sender choose the target.
    return f"http://127.0.0.1:{request.META['SERVER_PORT']}{reverse(view)}"
