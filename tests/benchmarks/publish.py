"""Prints the tables for the docs from a `--json` file, and draws the chart.

python -m tests.benchmarks.publish results.json --chart docs/images/benchmarks.svg
"""

import argparse
from pathlib import Path

from tests.benchmarks import chart, results
from tests.benchmarks.contestants import LIBRARIES
from tests.benchmarks.report import number
from tests.benchmarks.rows import GROUPS, HEADLINE, ROWS
from tests.benchmarks.rows.row import BASELINE

HEADINGS = ["Row", "Work", "This package", "Fastest peer", "Ratio", "Target"]


def print_table(title, headings, lines):
    """Leaves out a column that is empty."""
    used = [index for index in range(len(headings)) if any(line[index] for line in lines)]
    print(f"## {title}\n")
    for line in [headings, ["---"] * len(headings), *lines]:
        print("|", " | ".join(str(line[index]) for index in used), "|")
    print()


def figure(value, unit):
    return f"{number(value)}{'' if unit.startswith('%') else ' '}{unit}"


def cells(comparison, is_first):
    unit, _, detail = comparison.unit.partition(", ")
    rival = "Baseline" if comparison.rival == BASELINE else comparison.rival
    rival = LIBRARIES[rival].name if rival in LIBRARIES else rival
    verdict = {True: "met", False: "**missed**"}.get(comparison.is_met)
    work = ": ".join(filter(None, [comparison.row.title if is_first else "", detail]))
    return [
        f"`{comparison.row.name}`" if is_first else "",
        work,
        figure(comparison.ours, unit),
        f"{rival} {number(comparison.theirs)}" if rival else "",
        "" if comparison.ratio is None else f"{comparison.ratio:.2f}",
        f"{str(comparison.target).capitalize()}, {verdict}" if verdict else "",
    ]


def lines(row, outcome):
    for index, comparison in enumerate(results.compare(row, outcome)):
        yield cells(comparison, index == 0)
    if failed := [label for label, result in outcome.items() if result["errors"]]:
        yield [f"`{row.name}`", f"**A run failed:** {', '.join(failed)}", "", "", "", ""]


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.publish", description=__doc__.splitlines()[0]
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the headline rows")
    arguments = parser.parse_args()
    if not arguments.file.is_file():
        parser.error(f"{arguments.file} is not a file")
    document = results.read(arguments.file)
    measured = document["rows"]
    print_table("Versions", ["Part", "Version"], list(document["environment"].items()))
    for group, rows in GROUPS.items():
        names = [row.name for row in rows if (row.name in HEADLINE) == (group == "headline")]
        found = [line for name in names for line in lines(ROWS[name], measured.get(name, {}))]
        if found:
            print_table(group.capitalize(), HEADINGS, found)
    if arguments.chart:
        comparisons = [
            comparison
            for name in HEADLINE
            for comparison in results.compare(ROWS[name], measured.get(name, {}))
            if comparison.rival in LIBRARIES
        ]
        if not comparisons:
            parser.error(f"--chart: {arguments.file} has no headline row with a peer")
        arguments.chart.write_text(chart.draw(comparisons))


if __name__ == "__main__":
    main()
