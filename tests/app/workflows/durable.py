import asyncio
import os
import random
import signal
import time

from asgiref.sync import sync_to_async
from django.core.exceptions import ValidationError
from django.db import transaction

import django_durable_queues as dq
from django_durable_queues import current, step, workflow
from tests.app.models import Note
from tests.support import journal

from .basic import OLD, echo, work


def crash_at(point, wanted):
    """Kill the worker the first time that it gets to the wanted point."""
    if wanted in (point, "everywhere") and point not in journal.labels("crash"):
        journal.write("crash", point)
        os.kill(os.getpid(), signal.SIGKILL)


@step
def effect(label, crash=None, gate=None):
    journal.write("effect", label)
    crash_at(f"in {label}", crash)
    journal.pass_gate(gate)
    return label


@step
async def aeffect(label, seconds=0):
    await asyncio.sleep(seconds)
    journal.write("effect", label)
    return label


@step(atomic=True)
def write_note(text, crash=None, gate=None):
    note = Note.objects.create(text=text)
    journal.write("note", text)
    crash_at(f"in {text}", crash)
    journal.pass_gate(gate)
    if text == "bad":
        raise ValueError("bad note")
    return note.text


@workflow(max_recoveries=100)
def everything(crash):
    stages = {
        "a": lambda: effect("a", crash),
        "note": lambda: write_note("note", crash),
        "uuid": lambda: journal.write("uuid", [str(dq.uuid4()), str(dq.now())]),
        "sleep": lambda: dq.sleep(1.2),
        "event": lambda: dq.set_event("ready", 1),
        "recv": lambda: dq.recv("topic"),
        "child": lambda: work.enqueue("child").result() and "child",
        "stream": lambda: dq.write_stream("log", "line"),
        "b": lambda: effect("b", crash),
    }
    results = []
    for name, stage in stages.items():
        crash_at(f"before {name}", crash)
        results.append(stage())
    crash_at("at the end", crash)
    return results


@step
def draw(label):
    journal.write("effect", label)
    if label[-1] % 5 == 4:
        raise KeyError(label)
    return label


@step
async def adraw(label):
    await asyncio.sleep(random.random() / 200)
    return draw.function(label)


def suspend():
    """End the execution as a long wait would, so that the rest is reached by a replay."""
    current().leaving = True


@workflow
async def interpret(name, program, interrupt):
    async def run(node, path):
        kind, children = node
        if interrupt and repr(path) not in journal.labels(name):
            journal.write(name, repr(path))
            suspend()
        parts = (run(child, [*path, n]) for n, child in enumerate(children))
        try:
            match kind:
                case "sequence":
                    return [await part for part in parts]
                case "gather":
                    return await asyncio.gather(*parts)
                case "group":
                    async with asyncio.TaskGroup() as group:
                        tasks = [group.create_task(part) for part in parts]
                    return [task.result() for task in tasks]
                case "step":
                    return (await adraw([name, *path]))[1:]
                case "sync step":
                    return (await sync_to_async(draw)([name, *path]))[1:]
                case "child":
                    return await (await echo.aenqueue(path)).aresult()
                case "sleep":
                    return await dq.asleep(0.001)
        except KeyError as error:
            return ["caught", error.args[0][1:]]

    return await run(program, [0])


@workflow
async def in_finishing_order():
    calls = [aeffect(n, delay) for n, delay in enumerate([0.2, 0, 0.1])]
    order = [await each for each in asyncio.as_completed(calls)]
    journal.write("order", order)
    await dq.arecv()
    return order


@workflow
async def step_beside_a_wait():
    return await asyncio.gather(dq.arecv("a"), aeffect("slow", 1), dq.arecv("b"))


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"declined with {code}")
        self.code = code


def local_error():
    class Local(LookupError):
        pass

    return Local("local")


ERRORS = {
    "keywords": lambda: Declined(code=51),
    "os": lambda: FileNotFoundError(2, "No such file", "/x"),
    "model": lambda: Note.DoesNotExist("none"),
    "validation": lambda: ValidationError("Bad %(x)s", code="bad", params={"x": 1}),
    "stop": lambda: StopIteration(5),
    "group": lambda: ExceptionGroup("many", [Declined(code=1), KeyError("k")]),
    "local": local_error,
}


@step
def raises(kind):
    journal.write("effect", kind)
    raise ERRORS[kind]()


@workflow
def catches():
    seen = {}
    for kind in ERRORS:
        try:
            raises(kind)
        except Exception as error:
            bases = [cls.__name__ for cls in type(error).__mro__]
            seen[kind] = [bases, str(error), getattr(error, "code", None)]
    journal.write("seen", seen)
    dq.recv()


@step(retries=2, backoff=dq.Backoff(0.01, 120, 10, 0))
def unreliable(gate):
    journal.write("try", current().step_key)
    if not journal.is_open(gate):
        raise ValueError("not yet")
    return "done"


@workflow
def resumes(gate):
    effect("before")
    try:
        raises("keywords")
    except Declined:
        return [unreliable(gate), effect("after")]


@step(timeout=0.1)
def slow(seconds):
    time.sleep(seconds)


@step(timeout=0.1, atomic=True)
def slow_note(seconds):
    Note.objects.create(text="late")
    time.sleep(seconds)


@step(timeout=0.1)
async def aslow(seconds):
    await asyncio.sleep(seconds)


@workflow
async def times_out(kind, seconds):
    steps = {"def": sync_to_async(slow), "atomic": sync_to_async(slow_note), "async": aslow}
    try:
        await steps[kind](seconds)
    except TimeoutError as error:
        return str(error)


@workflow
def writes(text, gate=None):
    return write_note(text, gate=gate)


@workflow
def many_steps(count, seconds):
    for n in range(count):
        effect(n)
        time.sleep(seconds)
    return count


@workflow
def naps(label, seconds):
    effect(f"{label} before")
    try:
        dq.sleep(seconds)
    finally:
        effect(f"{label} after")


@workflow
def swallows():
    try:
        answer = dq.recv()
    except BaseException:
        answer = "swallowed"
    return effect(answer)


@workflow
def receives(count, topic=None, timeout=None):
    return [dq.recv(topic, timeout) for _ in range(count)]


@workflow
def reports():
    dq.set_event("state", "begun")
    for n in range(3):
        dq.write_stream("log", n)
        dq.set_progress(n + 1, 3)
    dq.recv()
    dq.write_stream("log", "last")
    dq.set_event("state", "done")


@workflow
def follows(id):
    other = dq.get_handle(id)
    return [other.get_event("state"), other.send("go"), other.result()]


@workflow
def fans_out(count, queue, gate=None):
    journal.write("parent", "entered")
    children = work.using(queue=queue).enqueue_many((n, 0, gate) for n in range(count))
    return len(dq.wait_all(children))


@workflow
def races():
    slow, fast = receives.enqueue(1), echo.enqueue("fast")
    return [dq.wait_first([slow, fast]).result(), slow.cancel()]


@workflow
def awaits_child(value):
    return echo.enqueue(value).result()


@workflow
def family(depth):
    return family.enqueue(depth - 1).result() if depth else dq.recv()


@workflow
def failure_hook(id):
    journal.write("hook", ["failure", id, dq.get_handle(id).status()])


@workflow
def cancel_hook(id):
    journal.write("hook", ["cancel", id, dq.get_handle(id).status()])


@workflow(on_failure=failure_hook, on_cancel=cancel_hook, max_recoveries=0, retries=1, backoff=0)
def hooked(how):
    crash_at("crash", how)
    if how == "fail":
        raise ValueError(how)
    if how == "wait":
        dq.recv()


@step(name="moved.old" if OLD else "moved.new", aliases=os.environ.get("ALIASES", "").split())
def moved():
    return effect.function("moved")


@workflow
def deployed(change):
    """What a deploy can do to a body that is waiting."""
    match change, OLD:
        case "reorder", True:
            results = [effect("one"), draw([2])]
        case "reorder", False:
            results = [write_note("added"), draw([2]), effect(label="one")]
        case "arguments", _:
            results = [effect("old" if OLD else "new")]
        case "move", _:
            results = [moved()]
        case "patch", _:
            results = [effect("new" if not OLD and dq.patched("new-way") else "old")]
        case "patch with known steps", _:
            results = [draw([2]) if not OLD and dq.patched("new-way") else effect("old")]
        case "no wait", False:
            return None
        case _:
            results = []
    dq.recv()
    return results


@step
def misuses(how):
    return dq.sleep(5) if how == "wait in step" else object()


@workflow
def misuse(how):
    match how:
        case "step in atomic":
            with transaction.atomic():
                effect(how)
        case "wait in atomic":
            with transaction.atomic():
                dq.sleep(5)
        case "own loop":
            asyncio.run(step_beside_a_wait())
        case "not awaited":
            asyncio.run(aeffect.using(key="run")("awaited"))
            aeffect(how)
        case "own line":
            echo.using(queue="serial").enqueue().result()
        case "limit":
            current().history.size = 100_000
            effect(how)
        case _:
            misuses(how)
