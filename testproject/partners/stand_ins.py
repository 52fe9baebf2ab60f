"""Views that play other people's servers, so that the site calls nothing but itself."""

from datetime import timedelta

from django import forms
from django.http import JsonResponse
from django.utils import timezone

from testproject.partners.models import Call
from testproject.shop.forms import TextField
from testproject.shop.webhooks import webhook

QUOTA = 20


class NumberForm(forms.Form):
    number = forms.IntegerField(min_value=1, max_value=10**6)


class DeliveryForm(NumberForm):
    customer = TextField(max_length=100)


@webhook(DeliveryForm)
def customer_inbox(request, customer, number):
    """Fails the first delivery of every fifth number."""
    fails = number % 5 == 0 and not Call.objects.filter(customer=customer, number=number).exists()
    call = Call.objects.create(customer=customer, number=number, status=503 if fails else 200)
    return JsonResponse({}, status=call.status)


@webhook(NumberForm)
def price_service(request, number):
    """Answers QUOTA calls in a second."""
    recent = Call.objects.filter(customer="", at__gt=timezone.now() - timedelta(seconds=1))
    if recent.count() >= QUOTA:
        Call.objects.create(number=number, status=429)
        return JsonResponse({}, status=429, headers={"Retry-After": "1"})
    Call.objects.create(number=number, status=200)
    return JsonResponse({"cents": number * 100})
