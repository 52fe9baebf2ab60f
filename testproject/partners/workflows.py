"""Calling other people's servers: webhooks for each customer, and a service with a quota."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from django_durable_queues import Backoff, Rate, Retry, WorkflowQueue, workflow

webhooks = WorkflowQueue("customer_webhooks", concurrency=4, partition_concurrency=1)
prices = WorkflowQueue("price_service", rate_limit=Rate(10, per=1))


@workflow(queue=webhooks, retries=8, backoff=Backoff(initial=0.2), retry_on=OSError)
def deliver_webhook(url: str, customer: str, number: int) -> None:
    """Each customer's arrive in order. One whose server is down holds up only its own."""
    _post(url, customer=customer, number=number)


@workflow(queue=prices, retries=3, retry_on=OSError)
def fetch_price(url: str, number: int) -> int:
    """Others may use the same quota, so a 429 stops the whole queue for as long as it asks."""
    try:
        return _post(url, number=number)["cents"]
    except HTTPError as error:
        if error.code != 429:
            raise
        prices.pause(until=int(error.headers["Retry-After"]))
        raise Retry from error


def _post(url: str, **fields: object) -> dict:
    request = Request(url, json.dumps(fields).encode(), {"Content-Type": "application/json"})
    # The stand-ins are on loopback, where no proxy could reach them.
    with build_opener(ProxyHandler({})).open(request, timeout=10) as response:
        return json.load(response)
