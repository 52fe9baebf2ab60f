"""Views that follow any workflow. Its id cannot be guessed, so knowing it is the permission."""

import json
from contextlib import suppress

from django.core.handlers.asgi import ASGIRequest
from django.db import transaction
from django.http import Http404, JsonResponse, StreamingHttpResponse
from django.views.decorators.http import require_GET

from django_durable_queues import WorkflowNotFound, get_handle

# Without this a browser would take the stream's end for a fault, and connect again.
END = "event: end\ndata: null\n\n"
# A stream that is quiet for this long is closed, which frees the thread of a reader who has left.
QUIET = 60


def handle_or_404(id):
    try:
        return get_handle(id)
    except WorkflowNotFound as error:
        raise Http404(str(error)) from error


@require_GET
def status(request, id):
    handle = handle_or_404(id)
    state, progress = handle.status(), handle.progress()
    return JsonResponse(
        {
            "status": state,
            "progress": progress and progress._asdict(),
            "result": handle.result() if state == "succeeded" else None,
        }
    )


@require_GET
@transaction.non_atomic_requests
def log(request, id):
    """Relay the stream "log" as server-sent events, from where a returning reader left off."""
    try:
        seen = int(request.headers.get("Last-Event-ID", 0))
    except ValueError:
        return JsonResponse({"errors": {"Last-Event-ID": ["Send a whole number."]}}, status=400)
    # Django buffers an iterator whose kind is not the server's.
    relay = _arelay if isinstance(request, ASGIRequest) else _relay
    return StreamingHttpResponse(
        relay(handle_or_404(id), seen),
        content_type="text/event-stream",
        headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
    )


def _relay(handle, seen):
    with suppress(TimeoutError):
        for number, value in enumerate(handle.stream("log", QUIET), 1):
            if number > seen:
                yield _event(number, value)
        yield END


async def _arelay(handle, seen):
    with suppress(TimeoutError):
        number = 0
        async for value in handle.astream("log", QUIET):
            if (number := number + 1) > seen:
                yield _event(number, value)
        yield END


def _event(number, value):
    # JSON has no line breaks, so a value cannot pass for another field or event.
    return f"id: {number}\ndata: {json.dumps(value)}\n\n"
