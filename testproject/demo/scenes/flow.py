"""Webhooks for each customer and a rate limit, observed by the servers that are called"""

from collections.abc import Iterator
from datetime import datetime

from django.utils import timezone

from testproject.demo.scenes import Finding
from testproject.demo.site import Site
from testproject.partners.models import Call

WEBHOOKS = {"large": 40, "small": 3}
PRICES = 35
RATE = 10


def play(site: Site) -> Iterator[Finding]:
    print(f"  Posting {sum(WEBHOOKS.values())} webhooks for two customers and {PRICES} prices.\n")
    posted_at = timezone.now()
    ids = site.post("/prices", count=PRICES)["ids"]
    for customer, count in WEBHOOKS.items():
        ids += site.post("/webhooks", customer=customer, count=count)["ids"]
    site.wait_until_ended(ids)

    yield in_order()
    yield fair()
    yield rate_kept(posted_at)


def in_order() -> Finding:
    delivered = Call.objects.filter(status=200).values_list("number", flat=True)
    kept = all(
        list(delivered.filter(customer=customer)) == list(range(1, count + 1))
        for customer, count in WEBHOOKS.items()
    )
    refused = Call.objects.filter(status=503).count()
    observed = f"{'in' if kept else 'out of'} order, through {refused} refusals and their retries"
    return Finding("order for each key", observed, kept)


def fair() -> Finding:
    last = Call.objects.filter(customer="small").last()
    left = Call.objects.filter(customer="large", status=200, at__gt=last.at).count()
    observed = f"the small customer, who came second, was done with {left} of the large one's left"
    return Finding("keys take turns", observed, left > 0)


def rate_kept(posted_at: datetime) -> Finding:
    # A call may be slow on its way and arrive beside later ones, but it cannot arrive early.
    calls = list(Call.objects.filter(customer=""))
    seconds = [(call.at - posted_at).total_seconds() for call in calls]
    early = sum(second < index // RATE for index, second in enumerate(seconds))
    observed = f"{len(calls)} calls in {seconds[-1]:.1f} s, {early} ahead of the rate"
    return Finding(f"{RATE} starts a second", observed, len(calls) >= PRICES and not early)
