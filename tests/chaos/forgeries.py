"""Small histories with one fault each, to show that every check can fail."""

from tests.chaos import checker
from tests.chaos.history import History, Row
from tests.chaos.records import Record


def row(label, queue="default", **changes):
    sound = Row(label, (label, 1), label, "work", queue, None, "succeeded", 1, [], None)
    return sound._replace(**changes)


def event(name, label="", detail="", at=0.0):
    return Record(at, 1, name, label, str(detail))


def ran(label, start, end):
    return [event("start", label, 1, start), event("end", label, 1, end)]


def history(*parts, ledger=(), logs=""):
    records = [event("born", "a", 1), *(part for part in parts if isinstance(part, Record))]
    return History(sorted(records), [p for p in parts if isinstance(p, Row)], list(ledger), logs)


def batch(queue, spans, **changes):
    """One acknowledged enqueue, whose bodies ran at these times."""
    yield from (event("asked", "b", len(spans)), event("acknowledged", "b", len(spans)))
    for number, span in enumerate(spans):
        yield from (row(f"b.{number}", queue, **changes), *ran(f"b.{number}", *span))


def probe(queue, spans):
    labels = " ".join(f"b.{number}" for number in range(len(spans)))
    return history(*batch(queue, spans), event("probe", queue, labels))


ONCE = [(1, 2)]
FORGERIES = {
    checker.nothing_lost: [
        history(event("asked", "b", 1), event("acknowledged", "b", 1)),
        history(event("asked", "b", 2), row("b.0"), *ran("b.0", 1, 2)),
        history(event("rolled back", "b", 1), event("ran", "b.0")),
        history(event("rolled back", "b", 1), row("b.0", state="enqueued")),
        history(row("b.0")),
    ],
    checker.all_ended: [
        history(row("b.0", state="waiting")),
        history(row("b.0", state="failed", error="MemoryError: ")),
    ],
    checker.enqueued_once: [
        history(row("b.0"), row("b.0")),
        history(row("b.0", name="doomed", state="cancelled", id="unmourned")),
        history(row("10", name="tick"), row("12", name="tick")),
    ],
    checker.limits: [
        history(*batch("limited", ONCE * 4)),
        history(*batch("adjusted", ONCE * 5)),
        *(history(*batch(queue, ONCE * 3)) for queue in ("local", "hosted", "paired")),
    ],
    checker.limits_full: [
        probe("limited", [(n, n + 1) for n in range(6)]),
        probe("serial", [(n, n + 0.1) for n in range(6)]),
    ],
    checker.rates: [
        history(*batch("rated", ONCE * 11, claimed_at=[1.0])),
        history(*batch("rated", ONCE * 400)),
    ],
    checker.order: [
        history(*batch("serial", [(3, 4), (1, 2)])),
        history(
            *batch("keyed", [(5, 6)]),
            *(event("asked", "c", 1, at=1), row("c.0", "keyed"), *ran("c.0", 2, 3)),
        ),
    ],
    checker.recovered_in_time: [
        history(event("killed", "7", "a"), event("removed", "7", at=4)),
        history(event("killed", "7"), event("removed", "7", at=9)),
    ],
    checker.fenced: [history(row("b.0", claim=2))],
    checker.checkpoints: [
        history(event("saw", "b.0 first", "1 x"), event("saw", "b.0 first", "2 y")),
        history(event("saw", "b.0 first", "1 x"), event("step", "b.0 first", 2, at=1)),
        history(ledger=[("b.0", "x"), ("b.0", "y")]),
        history(event("saw", "b.0 book", "1 x")),
    ],
    checker.nothing_leaked: [history(event("leak", "A slot."))],
    checker.no_process_failed: [history(logs="Traceback (most recent call last):\n a\nKeyError\n")],
}


def missed():
    """The checks that let a forgery pass, or that object to a sound history."""
    sound = probe("serial", [(1, 2), (2, 3)])
    return [
        check.__name__
        for check in checker.CHECKS
        if any(check(sound)) or not all(any(check(each)) for each in FORGERIES[check])
    ]
