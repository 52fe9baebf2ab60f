"""What must hold of a run's records, given in starting order, for its figure to count."""

from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from statistics import median

# A limiter counts a start at the claim, and the body sees it a varying time later.
START_JITTER = 0.05


def require(condition, problem):
    if not condition:
        raise AssertionError(problem)


def none_ran_twice(records):
    repeats = len(records) - len({record.number for record in records})
    require(not repeats, f"{repeats} bodies ran again")


def each_ran_once(records, numbers):
    ran, expected = Counter(record.number for record in records), Counter(numbers)
    missing, extra = (expected - ran).total(), (ran - expected).total()
    require(ran == expected, f"{missing} bodies never ran, and {extra} ran that should not have")


def in_order(records, numbers, key=lambda number: None):
    """Each key's bodies ran one at a time, and were the first of its `numbers`, in order."""
    expected, ran = defaultdict(list), defaultdict(list)
    for number in numbers:
        expected[key(number)].append(number)
    for record in records:
        ran[key(record.number)].append(record)
    for name, line in ran.items():
        order = [record.number for record in line]
        require(order == expected[name][: len(line)], f"key {name} ran out of order")
        require(all(a.ended <= b.started for a, b in pairwise(line)), f"key {name} overlapped")


def by_priority(records, priority):
    """Bodies that run side by side start in any order, so this compares each priority's median."""
    places = defaultdict(list)
    for place, record in enumerate(records):
        places[priority(record.number)].append(place)
    medians = [median(places[level]) for level in sorted(places, reverse=True)]
    apart = len(records) / len(places) / 2
    require(all(a + apart < b for a, b in pairwise(medians)), f"median places were {medians}")


def within_concurrency(records, limit):
    changes = sorted([(r.started, 1) for r in records] + [(r.ended, -1) for r in records])
    peak = max(accumulate(change for _, change in changes))
    require(peak <= limit, f"{peak} ran at once under a limit of {limit}")


def within_rate(records, per_second):
    shortest = min(
        b.started - a.started for a, b in zip(records, records[per_second:], strict=False)
    )
    require(shortest >= 1 - START_JITTER, f"{per_second + 1} started within {shortest:.3f} s")
