"""Bodies as people write them, without a thought for how replay works."""

import asyncio
import time
from contextlib import suppress

from django.db import transaction

import django_durable_queues as dq
from django_durable_queues import current, step, workflow
from tests.app.models import Note
from tests.support import journal

from .basic import OLD, echo
from .durable import aeffect, draw, effect


async def first_of(*calls):
    tasks = [asyncio.ensure_future(call) for call in calls]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    return done.pop().result()


@step
async def slow_once(label):
    journal.write("began", label)
    await asyncio.sleep(100 * (journal.labels("began").count(label) == 1))
    return "second try"


@workflow
async def outrun(loser):
    call = dq.arecv() if loser == "recv" else slow_once("outrun")
    return [await first_of(call, aeffect("winner", 0.1)), await dq.arecv()]


@workflow
async def bounded(what, seconds):
    try:
        first = await asyncio.wait_for(dq.arecv() if what == "recv" else slow_once(what), seconds)
    except TimeoutError:
        first = "timed out"
    await dq.aset_event("first", first)
    return [first, await dq.arecv()]


@workflow
async def bounded_on_a_busy_machine():
    if not current().checkpoints:
        asyncio.get_running_loop().call_soon(time.sleep, 0.6)
    return await bounded("recv", 0.5)


@workflow
async def cancelled_while_taking():
    seen = [await dq.arecv()]
    if not current().checkpoints:
        asyncio.get_running_loop().call_soon(time.sleep, 0.6)
    try:
        seen.append(await asyncio.wait_for(dq.arecv(), 0.5))
    except TimeoutError:
        seen.append("timed out")
    seen += [await dq.arecv(), await dq.arecv()]
    await dq.aset_event("seen", seen)
    return [*seen, await dq.arecv()]


@workflow(retries=1, backoff=0)
async def outrun_while_taking(then_fail):
    async def hold_up_the_loop():
        time.sleep(0.2)  # noqa: ASYNC251

    if current().attempt == 1:
        loser = asyncio.ensure_future(dq.arecv())
        await asyncio.ensure_future(hold_up_the_loop())
        assert loser.cancel()
        if then_fail:
            raise ValueError
    return [await dq.arecv(timeout=0), await dq.arecv(timeout=0)]


@workflow
async def cancelled_while_writing(what):
    child, seen = await echo.aenqueue(0), []
    write = {
        "enqueue": lambda: echo.aenqueue(1),
        "gather": lambda: asyncio.gather(echo.aenqueue(1), child.astatus()),
        "send": lambda: child.asend("message"),
        "set_event": lambda: dq.aset_event("key", "value"),
        "uuid4": dq.auuid4,
    }[what]
    try:
        async with asyncio.timeout(0.5):
            if not current().checkpoints:
                time.sleep(0.6)  # noqa: ASYNC251
            await write()
    except TimeoutError:
        seen.append("timed out")
    seen.append(await (await echo.aenqueue("next")).aresult())
    await dq.aset_event("seen", seen)
    return [*seen, await dq.arecv()]


@workflow(retries=1, backoff=0)
async def gives_up_on_several(how, what):
    async def together(calls):
        if how == "gather":
            await asyncio.gather(*calls)
        else:
            async with asyncio.TaskGroup() as group:
                for call in calls:
                    group.create_task(call)

    async def call(label):
        if label == 2 and current().attempt == 1:
            time.sleep(0.6)  # noqa: ASYNC251
        await (echo.aenqueue(label) if what == "enqueue" else aeffect(str(label), 0.1))

    try:
        await asyncio.wait_for(together(map(call, range(3))), 0.5 * current().attempt ** 6)
    except TimeoutError:
        await aeffect("tidied")
        raise
    return current().attempt


@workflow
async def cancelled_beside_a_later_step():
    async def write():
        try:
            async with asyncio.timeout(100 if current().checkpoints else 0):
                await echo.aenqueue(1)
        except TimeoutError:
            await dq.aset_event("seen", True)
            return "timed out"

    return (await asyncio.gather(write(), aeffect("later", 1), dq.arecv()))[0]


@workflow
async def cancelled_while_patching():
    with suppress(TimeoutError):
        async with asyncio.timeout(100 if current().checkpoints else 0):
            await dq.apatched("patch")
    answer = await dq.apatched("patch")
    await dq.aset_event("seen", answer)
    await dq.arecv()
    return answer


@workflow
async def streams_until_timed_out():
    count = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(0.3 if not current().checkpoints else 100):
            while True:
                await dq.awrite_stream("key", count)
                count += 1
    await dq.aset_event("count", count)
    return [count, await dq.arecv()]


@workflow
async def cancelled_as_it_ends(what):
    def hold_up_the_loop(saving):
        if not saving.checkpoint.part:
            del run.submit
            time.sleep(1.1)
        submit(saving)

    run, seen = current(), "ended"
    if not run.checkpoints:
        submit, run.submit = run.submit, hold_up_the_loop
    try:
        await asyncio.wait_for(dq.asleep(0.001) if what == "sleep" else aeffect(what), 1)
    except TimeoutError:
        seen = "timed out"
    await dq.aset_event("seen", seen)
    return [seen, await dq.arecv()]


@workflow
async def bounded_together():
    async with asyncio.timeout(100):
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                await asyncio.gather(dq.arecv("a"), dq.arecv("b"))
        await dq.aset_event("first", "timed out")
        return ["timed out", await dq.arecv()]


@workflow
async def reminds(how):
    approval = asyncio.ensure_future(dq.arecv()) if how == "wait" else None
    for n in range(3):
        with suppress(TimeoutError):
            await (
                asyncio.wait([approval], timeout=1.2)
                if approval
                else asyncio.wait_for(dq.arecv(), 1.2)
            )
        await aeffect([how, n])


@step
async def fails_at_first():
    await asyncio.sleep(0.05)
    assert current().attempt > 1


@workflow(retries=1, backoff=0)
async def compensates():
    async with asyncio.timeout(100):
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(fails_at_first())
                sibling = group.create_task(slow_once("sibling"))
        except* AssertionError:
            await aeffect("compensate")
            raise
    return sibling.result()


@workflow
async def starts_eagerly():
    async def branch():
        return asyncio.current_task() in current().tasks.live

    return await asyncio.create_task(branch(), eager_start=True)


@workflow(queue="mutex")
async def gathers_children(count):
    children = await echo.using(queue="mutex").aenqueue_many(zip(range(count)))
    return await asyncio.gather(*(child.aresult() for child in children))


@workflow
async def impatient():
    return await asyncio.wait_for(dq.arecv(), 1.5)


@workflow
async def enqueues_beside_a_wait():
    async def enqueue():
        for n in range(12):
            await asyncio.sleep(0.1)
            await echo.aenqueue(n)
        await dq.aset_event("first", "enqueued")

    return await asyncio.gather(enqueue(), dq.arecv())


@workflow
async def as_they_complete():
    async def by_way_of_a_thread():
        await echo.aenqueue()
        return await aeffect("early")

    calls = [aeffect("late", 0.5), by_way_of_a_thread()]
    journal.write("order", [await each for each in asyncio.as_completed(calls)])
    await dq.arecv()


@step(retries=1, retry_on=lambda error: error.status == 503)
def picky():
    journal.write("began", "picky")
    raise ValueError


@workflow
def survives_its_retry_on():
    with suppress(AttributeError):
        picky()
    dq.recv()


@workflow
async def traced():
    current().around_step = lambda name: journal.span(name.rpartition(".")[2])
    effect("def")
    await aeffect("async", 0.01)
    await dq.arecv()


class Account:
    def __init__(self, owner):
        self.owner = owner

    @step
    def charge(self, amount):
        return [self.owner, amount]

    @step
    async def acharge(self, amount):
        return [self.owner, amount]

    @step
    @staticmethod
    def fee(amount):
        return amount


@workflow
async def methods():
    account = Account("a")
    return [
        account.charge.using(key=1)(1),
        await account.acharge.using(key=1)(amount=2),
        account.fee(3),
    ]


@step
def key():
    return current().step_key


@step
async def akey():
    return current().step_key


@step(retries=1, backoff=0)
async def keys():
    journal.write("keys", [key(), key(), *await asyncio.gather(akey(), akey()), current().step_key])
    assert len(journal.read("keys")) == 2


@workflow
async def nested():
    await keys()


@step(atomic=True, retries=1, backoff=0)
def note_with_callback():
    transaction.on_commit(lambda: 1 / 0)
    return Note.objects.create(text="kept").text


@workflow
def commits():
    return note_with_callback()


@step
def throttled():
    if current().attempt == 1:
        raise ConnectionError
    return "served"


@workflow
def backs_off():
    try:
        return throttled()
    except ConnectionError:
        raise dq.Retry from None


@workflow
def patched_after_a_new_step():
    if not OLD:
        draw([1])
    way = effect("new" if not OLD and dq.patched("way") else "old")
    dq.recv()
    return way


@workflow
def gathers(*others):
    dq.set_event("state", "begun")
    results = dq.wait_all([echo.enqueue("child"), *map(dq.get_handle, others)])
    message = dq.recv()
    dq.set_event("state", "done")
    return [*results, message]
