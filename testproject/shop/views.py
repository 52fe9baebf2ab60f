from django.http import JsonResponse

from django_durable_queues import enqueue
from testproject.shop.forms import BatchForm, EventForm
from testproject.shop.webhooks import webhook
from testproject.shop.workflows import process_event


@webhook(EventForm)
def events(request, event):
    handle = enqueue(process_event, event)
    return JsonResponse({"id": handle.id})


@webhook(BatchForm)
def batch(request, workflow, count):
    handles = workflow.enqueue_many([(number,) for number in range(1, count + 1)])
    return JsonResponse({"ids": [handle.id for handle in handles]})
