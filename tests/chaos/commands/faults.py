"""Run a mixed workload under a seeded schedule of faults, and check the promises."""

from collections import Counter

from tests.chaos.faults import FAULTS
from tests.chaos.run import run

NAMES = sorted({name for faults in FAULTS.values() for name in faults})
VOLUME = {"rest": 3, "bulk": 15_000, "slots": 500}


def add_arguments(parser):
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="One run for each.")
    parser.add_argument("--seconds", type=float, default=60, help="How long faults come in each.")
    parser.add_argument("--only", nargs="*", choices=NAMES, metavar="FAULT", help=", ".join(NAMES))
    parser.add_argument(
        "--volume",
        action="store_true",
        help="Far more no-op workflows, and fewer of the others. Slow with faults that kill.",
    )


def main(directory, options):
    results, load = [], VOLUME if options.volume else {}
    for seed in options.seeds:
        result = run(directory / str(seed), seed, options.seconds, options.only, **load)
        results.append(result)
        print(f"Seed {seed}: {result}")
    faults = sum((result.faults for result in results), Counter())
    print(f"In all: {faults.total()} faults, {sum(each.workflows for each in results)} workflows")
    print(" ", ", ".join(f"{name} {count}" for name, count in sorted(faults.items())))
    for supervised, what in [(True, "a worker"), (False, "a supervisor")]:
        times = [
            each.seconds
            for result in results
            for each in result.recoveries
            if each.supervised == supervised and not each.excused
        ]
        if times:
            print(
                f"  Recovery from {what}'s death alone: {max(times):.2f} s at most, of {len(times)}"
            )
    return not any(result.violations for result in results)
