import argparse
import sys
import time
from pathlib import Path

from tests.benchmarks import broker, report, results
from tests.benchmarks.contestants import CELERY, LIBRARIES
from tests.benchmarks.race import SERVER_SETTINGS, Race
from tests.benchmarks.rows import GROUPS, ROWS
from tests.support.cluster import Cluster


def parse_arguments():
    listing = [f"{group}: {' '.join(row.name for row in rows)}" for group, rows in GROUPS.items()]
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description="Race django-durable-queues against its peers. Exits with 1 if a run fails.",
        epilog="\n".join(["groups and their rows:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a row or a group (default: all)")
    several = {"action": "append", "choices": LIBRARIES, "metavar": "NAME"}
    parser.add_argument("-c", "--contestant", **several, help=f"only: {', '.join(LIBRARIES)}")
    parser.add_argument("--without", **several, default=[], help="all but this one")
    parser.add_argument("--scale", type=float, default=1, help="shrink every size to this share")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each (default: 3)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="add the figures to this file")
    parser.add_argument("--against", type=Path, metavar="FILE", help="compare with an older --json")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - {*GROUPS, *ROWS}:
        parser.error(f"no row or group named {', '.join(sorted(unknown))}; --help lists them")
    if arguments.repeat < 1:
        parser.error("--repeat must be at least 1")
    if arguments.against and not arguments.against.is_file():
        parser.error(f"--against: {arguments.against} is not a file")
    if not 0 < arguments.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    if arguments.json and arguments.json.exists():
        scale = results.read(arguments.json)["environment"]["scale"]
        if scale != arguments.scale:
            parser.error(f"--json: {arguments.json} holds figures at another --scale, {scale}")
    return arguments


def main():
    arguments = parse_arguments()
    names = arguments.rows or GROUPS
    rows = {row.name: row for name in names for row in GROUPS.get(name) or [ROWS[name]]}
    contestants = set(arguments.contestant or LIBRARIES) - set(arguments.without)
    needs_redis = CELERY in contestants and any(CELERY in row.sizes for row in rows.values())
    if needs_redis and not broker.is_installed():
        return broker.MISSING
    earlier = results.read(arguments.against)["rows"] if arguments.against else {}
    failed = False
    with Cluster(fsync=True, settings=SERVER_SETTINGS) as cluster:
        environment = report.describe_environment(cluster.url(), arguments.scale)
        report.print_environment(environment)
        race = Race(cluster, arguments.scale)
        for name, row in rows.items():
            if entries := row.entries(contestants, arguments.scale):
                started = time.monotonic()
                outcome = race.run(row, entries, arguments.repeat)
                report.print_row(row, outcome, earlier.get(name, {}), time.monotonic() - started)
                failed |= any(result["errors"] for result in outcome.values())
                if arguments.json:
                    results.store(arguments.json, environment, name, outcome)
    return failed


if __name__ == "__main__":
    sys.exit(main())
