"""What type checkers must infer. They must reject each line that is marked, and no other."""

from dataclasses import dataclass
from typing import assert_type

from django_durable_queues import (
    Handle,
    aenqueue,
    enqueue,
    enqueue_many,
    register_type,
    remote,
    step,
    wait_all,
    workflow,
)
from django_durable_queues.testing import run_until_idle


@register_type
@dataclass
class Receipt:
    total: int


@step(retries=1)
def price(item: str) -> int:
    return len(item)


@workflow
def charge(item: str, *, count: int = 1) -> Receipt:
    return Receipt(price(item) * count)


@workflow(queue="default", retries=2)
async def notify(user: int) -> str:
    return str(user)


def resize(path: str) -> bytes: ...  # type: ignore[empty-body]


async def use() -> None:
    assert_type(charge.enqueue("tea", count=2), Handle[Receipt])
    assert_type(enqueue(charge, "tea").result(), Receipt)
    assert_type(charge.using(priority=1).enqueue("tea").result().total, int)
    assert_type(await (await aenqueue(notify, 1)).aresult(), str)
    assert_type(wait_all(enqueue_many([notify.prepare(1)])), list[str])
    assert_type(price("tea"), int)
    assert_type(remote("resize", signature=resize).enqueue("a.png").result(), bytes)
    assert_type(run_until_idle(), int)

    charge.enqueue(1)  # rejected
    charge.enqueue("tea", 2)  # rejected
    enqueue(charge, "tea", cuont=2)  # rejected
    enqueue(notify)  # rejected
    await notify.using(priority=1).aenqueue("1")  # rejected
    charge.using(priority="high")  # rejected
    price(1)  # rejected
    remote("resize", signature=resize).enqueue(1)  # rejected
    Receipt("1")  # rejected
