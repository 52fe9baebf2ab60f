import argparse
import json
import sys
from pathlib import Path

from tests.benchmarks import report
from tests.benchmarks.contestants import DISTRIBUTIONS
from tests.benchmarks.race import SERVER_SETTINGS, race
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
    parser.add_argument(
        "-c", "--contestant", action="append", choices=DISTRIBUTIONS, help="repeatable"
    )
    parser.add_argument("--repeat", type=int, default=3, help="runs of each (default: 3)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every run's figures")
    parser.add_argument("--against", type=Path, metavar="FILE", help="compare with an older --json")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - {*GROUPS, *ROWS}:
        parser.error(f"no row or group named {', '.join(sorted(unknown))}; --help lists them")
    if arguments.repeat < 1:
        parser.error("--repeat must be at least 1")
    if arguments.against and not arguments.against.is_file():
        parser.error(f"--against: {arguments.against} is not a file")
    return arguments


def main():
    arguments = parse_arguments()
    rows = [row for name in arguments.rows or GROUPS for row in GROUPS.get(name) or [ROWS[name]]]
    earlier = json.loads(arguments.against.read_text())["rows"] if arguments.against else {}
    results = {}
    with Cluster(fsync=True, settings=SERVER_SETTINGS) as cluster:
        environment = report.describe_environment(cluster.url())
        report.print_environment(environment)
        for row in rows:
            entries = row.entries(arguments.contestant or DISTRIBUTIONS)
            if not entries:
                continue
            results[row.name] = race(cluster, row, entries, arguments.repeat)
            report.print_row(row, results[row.name], earlier.get(row.name, {}))
            if arguments.json:
                document = {"environment": environment, "rows": results}
                arguments.json.write_text(json.dumps(document, indent=2) + "\n")
    return any(result["errors"] for row in results.values() for result in row.values())


if __name__ == "__main__":
    sys.exit(main())
