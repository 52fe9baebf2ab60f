"""Prints the machine, and each row's medians against its targets."""

import os
import platform
import textwrap
from importlib import metadata
from pathlib import Path
from statistics import median

import psutil
import psycopg

from tests.benchmarks import broker
from tests.benchmarks.contestants import LIBRARIES, OURS
from tests.benchmarks.results import compare, figures


def describe_environment(url, scale):
    with psycopg.connect(url) as connection:
        server = connection.execute("SHOW server_version").fetchone()[0]
    packages = [library.distribution for library in LIBRARIES.values()]
    packages += ["django", "psycopg", "asyncpg", "uvloop"]
    memory = psutil.virtual_memory().total / 2**30
    return {
        "hardware": f"{processor()}, {os.cpu_count()} cores, {memory:.0f} GiB",
        "system": platform.platform(),
        "Python": platform.python_version(),
        "PostgreSQL": f"{server}, fsync on",
        "Redis": f"{broker.version()}, fsync on" if broker.is_installed() else "not installed",
        **{package: version(package) for package in packages},
        "scale": scale,
    }


def processor():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


def version(package):
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def print_environment(environment):
    for name, value in environment.items():
        print(f"{name:<23}{value}", flush=True)


def print_row(row, results, earlier, seconds):
    print(f"\n{row.name}: {row.title} ({seconds:.0f} s)")
    verdicts = {comparison.unit: verdict(comparison) for comparison in compare(row, results)}
    for unit, values in figures(results).items():
        print(f"  {unit}: {verdicts.get(unit, '')}".rstrip())
        if before := figures(earlier).get(unit, {}).get(OURS):
            values = {**values, "ours, earlier": before}
        for label, each in values.items():
            spread = f"  ({number(min(each))} to {number(max(each))})" if len(each) > 1 else ""
            print(f"    {label:<15}{number(median(each)):>9}{spread}")
    for label, result in results.items():
        if errors := result["errors"]:
            print(f"  {label} FAILED {len(errors)} of {len(errors) + len(result['runs'])} runs:")
            print(textwrap.indent(errors[0].rstrip(), "    "))
    print(end="", flush=True)


def verdict(comparison):
    parts = []
    if comparison.ratio is not None:
        parts.append(f"{comparison.ratio:.2f}x {comparison.rival}")
    if comparison.is_met is not None:
        parts.append(f"target {comparison.target}: {'met' if comparison.is_met else 'MISSED'}")
    return ", ".join(parts)


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
