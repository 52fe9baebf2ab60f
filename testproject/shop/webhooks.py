"""Turn a POST, sent as a form or as JSON, into checked arguments for a view."""

import json
from functools import wraps

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http import JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST


def webhook(form_class):
    """Pass the form's fields to the view, or answer 400 with what is wrong."""

    def decorate(view):
        # The sender is a program, which has no cookie to carry a CSRF token.
        @csrf_exempt
        @require_POST
        @wraps(view)
        def checked_view(request, **kwargs):
            try:
                form = form_class(_fields(request))
            except (BadRequest, MultiPartParserError, SuspiciousOperation) as error:
                return JsonResponse({"errors": {"body": [str(error)]}}, status=400)
            if not form.is_valid():
                return JsonResponse({"errors": form.errors}, status=400)
            return view(request, **kwargs, **form.cleaned_data)

        return checked_view

    return decorate


def _fields(request):
    if request.content_type != "application/json":
        return request.POST
    try:
        fields = json.loads(request.body)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"This is not valid JSON: {error}") from error
    if not isinstance(fields, dict):
        raise BadRequest("Send a JSON object.")
    return fields
