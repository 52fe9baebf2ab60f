from django.contrib import admin
from django.http import JsonResponse
from django.urls import path

from .workflows.basic import echo


def enqueue_view(request):
    handle = echo.enqueue(request.GET["value"])
    if "fail" in request.GET:
        raise RuntimeError("The view failed after its enqueue.")
    return JsonResponse({"id": handle.id})


urlpatterns = [path("admin/", admin.site.urls), path("enqueue", enqueue_view)]
