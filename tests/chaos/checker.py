"""The promises, as checks of a run's history. Each yields what it finds wrong."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

from django_durable_queues.api import registry
from tests.chaos.app.workflows import LEASE

# Added to each deadline, since a run takes all the processor time that there is.
SLACK = 2.0
# How long a freed slot may usually stay empty. The workers poll once a second.
REFILL = 0.2

# How a workflow may end, if not in success. A fault may fail no other.
ENDINGS = {
    "doomed": "cancelled",
    "never_return": "TimeoutError",
    "exhaust_memory": "MemoryError",
    "kill_the_process": "MaxRecoveriesExceeded",
}


def _batch(label):
    return label.partition(".")[0]


def nothing_lost(history):
    stored = Counter(_batch(row.label) for row in history.rows if "/" not in row.label)
    acknowledged = {record.label for record in history.events["acknowledged"]}
    for _, _, _, batch, size in history.events["asked"]:
        if stored[batch] != int(size) and (stored[batch] or batch in acknowledged):
            yield f"{stored[batch]} of the {size} workflows of batch {batch} are stored."
    ran = {record.label for event in ("ran", "start") for record in history.events[event]}
    for label in ran - history.by_label.keys():
        yield f"{label} ran, but is not stored."
    for record in history.events["rolled back"]:
        if stored[record.label]:
            yield f"Batch {record.label} was rolled back, but is stored."
    for row in history.rows:
        if row.state == "succeeded" and row.label not in ran:
            yield f"{row.label} succeeded without running."


def all_ended(history):
    # A body that meets a neighbour's exhausted memory has failed fairly.
    starved = ["MemoryError"] * any(row.name == "exhaust_memory" for row in history.rows)
    for row in history.rows:
        ending = row.error.partition(":")[0] if row.error else row.state
        fair = (ENDINGS.get(row.name, "succeeded"), *starved)
        if ending not in fair and not (row.name == "tick" and row.state == "enqueued"):
            yield f"{row.name} {row.label} on {row.queue} is {row.state}. {row.error or ''}"


def enqueued_once(history):
    """Children, hooks, ticks, and enqueues that were repeated under one key."""
    for label, count in Counter(row.label for row in history.rows).items():
        if count > 1:
            yield f"{label} is stored {count} times."
    for row in history.rows:
        if row.name == "doomed" and row.state == "cancelled" and row.id not in history.by_label:
            yield f"{row.label} was cancelled without its hook."
    ticks = sorted(int(row.label) for row in history.rows if row.name == "tick")
    for before, after in pairwise(ticks):
        if after > before + 1:
            yield f"The schedule has no tick between {before} and {after}."


def _overridden(history, declared):
    """The highest limit under which a body that starts at a given time may have been claimed."""
    begun, done = history.events["overriding"], history.events["overridden"]
    starts = [-math.inf, *(record.time for record in begun)]
    ends = [*(record.time + 2 * LEASE for record in done), math.inf]
    limits = [declared, *(int(record.detail) for record in begun)]
    periods = list(zip(starts, ends, limits, strict=False))
    return lambda at: max(limit for start, end, limit in periods if start <= at <= end)


def limits(history):
    groups = defaultdict(list)
    for span in history.spans:
        if row := history.by_label.get(span.label):
            for name, scope in [
                ("concurrency", ""),
                ("worker_concurrency", span.pid),
                ("host_concurrency", history.hosts[span.pid]),
                ("partition_concurrency", row.key),
            ]:
                if limit := getattr(registry.queues[row.queue], name):
                    groups[row.queue, name, scope, limit].append(span)
    for (queue, name, scope, limit), spans in groups.items():
        in_force = _overridden(history, limit) if queue == "adjusted" else lambda _, n=limit: n
        running = []
        for span in spans:
            running = [each for each in running if each.end > span.start] + [span]
            if len(running) > in_force(span.start):
                yield f"{len(running)} ran at once on {queue}, over its {name} {scope}: {running}"


def limits_full(history):
    """Once the faults have ended, a backlog gets every slot, and each again as it is freed."""
    for _, _, _, queue, ids in history.events["probe"]:
        declared, ids = registry.queues[queue], set(ids.split())
        limit = declared.concurrency or declared.partition_concurrency
        labels = {row.label for row in history.rows if row.id in ids}
        spans = [span for span in history.spans if span.label in labels]
        peak = max((sum(o.start <= s.start < o.end for o in spans) for s in spans), default=0)
        ends = sorted(span.end for span in spans)
        gaps = [span.start - end for span, end in zip(spans[limit:], ends, strict=False)]
        if peak < limit:
            yield f"Only {peak} of the {limit} slots of {queue} were used."
        elif median(gaps) > REFILL:
            yield f"A freed slot of {queue} stayed empty for {median(gaps):.2f} s."


def rates(history):
    for queue, declared in registry.queues.items():
        for rate in declared.rate_limit:
            rows = {row.label: row for row in history.rows if row.queue == queue}
            claims = sorted(at for row in rows.values() for at in row.claimed_at)
            starts = [span.start for span in history.spans if span.label in rows]
            # A fault can delay a claim's reply, so bodies are held to the rate over a longer time.
            windows = math.ceil(4 * LEASE / rate.per)
            for times, most, per in [
                (claims, rate.limit, rate.per),
                (starts, rate.limit * (windows + math.ceil(LEASE / rate.per)), rate.per * windows),
            ]:
                for first, last in zip(times, times[most:], strict=False):
                    if last - first < per:
                        yield f"{most + 1} started on {queue} within {last - first:.3f} s."


def order(history):
    asked, acknowledged = (
        {record.label: record.time for record in history.events[event]}
        for event in ("asked", "acknowledged")
    )
    lines = defaultdict(dict)
    for span in history.spans:
        if (row := history.by_label.get(span.label)) and registry.queues[row.queue].ordered:
            first, last = lines[row.queue, row.key].get(span.label, span[:2])
            lines[row.queue, row.key][span.label] = first, max(last, span.end)
    for line, lives in lines.items():
        # By when their enqueue was known to have committed, and then by their place in it.
        labels = sorted(
            lives,
            key=lambda label: (acknowledged.get(_batch(label), math.inf), *_place(label)),
        )
        committed = [acknowledged.get(_batch(label), math.inf) for label in labels]
        latest = list(accumulate(((lives[label][1], label) for label in labels), max))
        for index, label in enumerate(labels):
            ahead = bisect_left(committed, asked[_batch(label)])
            earlier = [latest[ahead - 1][1]] if ahead else []
            if index and _batch(labels[index - 1]) == _batch(label):
                earlier.append(labels[index - 1])
            for other in earlier:
                if lives[other][1] > lives[label][0]:
                    yield f"On {line}, {label} started before {other} had ended."


def _place(label):
    batch, _, number = label.partition(".")
    return batch, int(number)


def fenced(history):
    for row in history.rows:
        if row.state == "succeeded" and row.result != (row.label, row.claim):
            yield f"{row.label} ended under claim {row.claim} with the result {row.result}."


def checkpoints(history):
    tokens, seen = defaultdict(set), defaultdict(list)
    for at, _, _, step, detail in history.events["saw"]:
        claim, token = detail.split()
        tokens[step].add(token)
        seen[step].append((at, int(claim)))
    for step, found in tokens.items():
        if len(found) > 1:
            yield f"The step {step} has returned {len(found)} results."
    for at, _, _, step, claim in history.events["step"]:
        # A stale worker may start a step that a later claim has stored. It cannot store its own.
        if any(when < at and by <= int(claim) for when, by in seen[step]):
            yield f"The step {step} ran again after its checkpoint."
    booked = defaultdict(list)
    for label, token in history.ledger:
        booked[f"{label} book"].append(token)
    for step in booked.keys() | {step for step in tokens if step.endswith(" book")}:
        if len(booked[step]) != 1 or tokens[step] - set(booked[step]):
            yield f"The atomic step {step} wrote {booked[step]} and returned {tokens[step]}."


class Recovery(NamedTuple):
    pid: str
    supervised: bool
    seconds: float
    # What is promised, and how much later other faults let that time begin.
    deadline: float
    excused: float


def recoveries(history):
    """How long the rows of killed workers stayed."""
    removed = {record.label: record.time for record in history.events["removed"]}
    troubles = defaultdict(list)
    for end, _, _, what, start in history.events["fault"]:
        target, fault = what.split()
        if fault not in ("kill_worker", "delay"):
            # A supervisor may take a lease to notice an outage, and then gives the others one.
            troubles[target].append((float(start), end + 2 * LEASE))
    found = []
    for at, _, _, pid, host in history.events["killed"]:
        # One that never had a row has nothing to recover, and a row that stays is a leak.
        if removed.get(pid, -math.inf) > at:
            deadline = 1 if host else LEASE + 3
            begins = min(
                _calm(troubles["database"] + troubles[each], at, deadline)
                for each in ([host] if host else set(history.hosts.values()))
            )
            found.append(Recovery(pid, bool(host), removed[pid] - at, deadline, begins - at))
    return found


def _calm(troubles, at, length):
    """The start of the first stretch of this length, from a given time, that has no trouble."""
    for start, end in sorted(troubles):
        if start < at + length and end > at:
            at = end
    return at


def recovered_in_time(history):
    for each in recoveries(history):
        if each.seconds > each.excused + each.deadline + SLACK:
            yield f"Recovery took too long: {each}"


def nothing_leaked(history):
    yield from (record.label for record in history.events["leak"])


def no_process_failed(history):
    """Logged tracebacks are indented. One that is not has ended a process or a thread.

    Only the first error of a chain counts, since with no memory left its report can fail too.
    """
    first_error = r"^(?<!occurred:\n\n)Traceback .*\n(?: .*\n)+(.*)"
    for report in re.findall(first_error, history.logs, re.MULTILINE):
        if not report.startswith(("MemoryError", "RuntimeError: can't start new thread")):
            yield report


CHECKS = [
    nothing_lost,
    all_ended,
    enqueued_once,
    limits,
    limits_full,
    rates,
    order,
    recovered_in_time,
    fenced,
    checkpoints,
    nothing_leaked,
    no_process_failed,
]


def check(history):
    return {each.__name__: found for each in CHECKS if (found := list(each(history)))}
