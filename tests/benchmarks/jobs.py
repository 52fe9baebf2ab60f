"""What a job is given and where it goes. All follow from its number and the run's setup."""

import json
import random

from tests.benchmarks.current import run

QUEUES = ["bench", *(f"bench{number}" for number in range(1, run.queues))]
VARIANTS = 4
WORDS = [
    *("order", "invoice", "refund", "parcel", "address", "customer", "basket", "voucher", "label"),
    *("payment", "warehouse", "courier", "blue", "large", "spare", "urgent", "fragile", "Zürich"),
]


def make_payload(seed):
    """An order whose JSON is about `run.payload` bytes: repeated keys, and varied values."""
    draw = random.Random(seed)
    lines, size = [], 0
    while size < run.payload - 50:
        lines.append(
            {
                "sku": f"{draw.getrandbits(40):010x}",
                "text": " ".join(draw.choices(WORDS, k=3)),
                "price": draw.randrange(100_000) / 100,
                "gift": draw.choice([True, False, None]),
            }
        )
        size += len(json.dumps(lines[-1])) + 2
    return {"order": seed, "lines": lines}


PAYLOADS = [make_payload(seed) for seed in range(VARIANTS)]


def arguments(number):
    return (number, PAYLOADS[number % VARIANTS]) if run.payload else (number,)


def queue(number):
    return QUEUES[number % run.queues]


def priority(number):
    """From 0 up, and the higher goes first."""
    return number % run.priorities


def rank(number):
    """The priority for a library in which 0 goes first."""
    return run.priorities - 1 - priority(number)
