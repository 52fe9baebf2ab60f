from django import forms
from django.http import JsonResponse

from testproject.imports.workflows import import_catalogue
from testproject.shop.webhooks import webhook


class ImportForm(forms.Form):
    pages = forms.IntegerField(min_value=1, max_value=200)


@webhook(ImportForm)
def start(request, pages):
    return JsonResponse({"id": import_catalogue.enqueue(pages).id})
