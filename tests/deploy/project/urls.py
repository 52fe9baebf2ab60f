import os

from django.contrib import admin
from django.db import transaction
from django.http import JsonResponse, StreamingHttpResponse
from django.urls import path

from django_durable_queues import aget_handle
from tests.deploy.project import workflows


def enqueue(request):
    workflows.echo.enqueue(request.GET["value"])
    if "fail" in request.GET:
        raise RuntimeError("The view failed after its enqueue.")
    return JsonResponse({})


@transaction.non_atomic_requests
def wait(request, number):
    return JsonResponse([workflows.echo.enqueue(number).result(60), os.getpid()], safe=False)


@transaction.non_atomic_requests
async def await_(request, number):
    handle = await workflows.gated.aenqueue(number)
    handle = await aget_handle(handle.id)
    return JsonResponse(await handle.aresult(100), safe=False)


def stream(request):
    values = workflows.count.enqueue(3).stream("numbers", 60)
    return StreamingHttpResponse(f"data: {value}\n\n" for value in values)


@transaction.non_atomic_requests
async def astream(request):
    values = (await workflows.count.aenqueue(3)).astream("numbers", 60)
    return StreamingHttpResponse(f"data: {value}\n\n" async for value in values)


urlpatterns = [
    path("admin/", admin.site.urls),
    path("enqueue", enqueue),
    path("wait/<int:number>", wait),
    path("await/<int:number>", await_),
    path("stream", stream),
    path("astream", astream),
]
