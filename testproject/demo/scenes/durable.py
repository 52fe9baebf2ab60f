"""An order and an import, while the worker that is shipping the order is killed"""

import os
import signal
from collections import Counter
from collections.abc import Iterator

from django_durable_queues import get_handle
from testproject.demo.scenes import Finding
from testproject.demo.site import Site
from testproject.imports.models import Product
from testproject.imports.workflows import PAGE_SIZE
from testproject.orders.models import Order
from testproject.shop.models import Run

PAGES = 24
CENTS = 4200


def play(site: Site) -> Iterator[Finding]:
    print(f"  Posting two orders and an import of {PAGES} pages.")
    catalogue = site.post("/imports", pages=PAGES)["id"]
    approved = site.post("/orders", address="1 High Street", cents=CENTS)["id"]
    ignored = site.post("/orders", address="2 High Street", cents=CENTS, approve_within=2)["id"]
    site.post(f"/orders/{approved}", decision="approve")

    shipping = Run.objects.filter(workflow_id=approved, subject="ship")
    pid = site.wait_until("the order to be shipping", shipping.first).pid
    os.kill(pid, signal.SIGKILL)
    print(f"  Killed worker {pid} with SIGKILL during the step ship.\n")
    site.wait_until_ended([catalogue, approved, ignored])

    yield resumed(approved)
    yield paid("charged once", approved, "shipped", [CENTS])
    yield paid("refunded", ignored, "not approved in time", [CENTS, -CENTS])
    yield imported(catalogue)


def resumed(id: str) -> Finding:
    began = Counter(Run.objects.filter(workflow_id=id).values_list("subject", flat=True))
    observed = "times each step began: " + ", ".join(f"{s} {n}" for s, n in began.items())
    return Finding(
        "no finished step again", observed, began == {"reserve": 1, "charge": 1, "ship": 2}
    )


def paid(promise: str, id: str, status: str, expected: list[int]) -> Finding:
    order = Order.objects.get(workflow_id=id)
    payments = [payment.cents for payment in order.payment_set.order_by("pk")]
    observed = f"{order} was {order.status}, with the payments {payments}"
    return Finding(promise, observed, (order.status, payments) == (status, expected))


def imported(id: str) -> Finding:
    names = list(Product.objects.filter(import_id=id).values_list("name", flat=True))
    done, total = get_handle(id).progress()
    observed = f"{done} of {total} pages, {len(names)} rows, {len(names) - len({*names})} repeated"
    kept = done == PAGES and len(names) == len({*names}) == PAGES * PAGE_SIZE
    return Finding("each row stored once", observed, kept)
