"""Prints the machine, and each row's medians against its targets."""

import os
import platform
import textwrap
from importlib import metadata
from pathlib import Path
from statistics import median

import psutil
import psycopg

from tests.benchmarks.contestants import DISTRIBUTIONS, OURS


def describe_environment(url):
    with psycopg.connect(url) as connection:
        server = connection.execute("SHOW server_version").fetchone()[0]
    packages = [*DISTRIBUTIONS.values(), "django", "psycopg", "asyncpg", "uvloop"]
    memory = psutil.virtual_memory().total / 2**30
    return {
        "hardware": f"{processor()}, {os.cpu_count()} cores, {memory:.0f} GiB",
        "system": platform.platform(),
        "Python": platform.python_version(),
        "PostgreSQL": f"{server}, fsync on",
        **{package: version(package) for package in packages},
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


def print_row(row, results, earlier):
    print(f"\n{row.name}: {row.title}")
    for unit, target in row.targets.items():
        figures = figures_in(unit, results)
        for label, values in figures.items():
            spread = f"{number(min(values))} to {number(max(values))}"
            size = results[label]["size"]
            print(f"  {label:<17}{number(median(values)):>9} {unit}  ({spread}; size {size:,})")
        medians = {label: median(values) for label, values in figures.items()}
        if ours := medians.pop(OURS, None):
            print(f"  {verdict(target, ours, medians)}")
            if before := figures_in(unit, earlier).get(OURS):
                print(f"  {ours / median(before):.2f}x the earlier {number(median(before))}")
    for label, result in results.items():
        if errors := result["errors"]:
            print(f"  {label} FAILED {len(errors)} of {len(errors) + len(result['runs'])} runs:")
            print(textwrap.indent(errors[0].rstrip(), "    "))
    print(end="", flush=True)


def figures_in(unit, results):
    """Leave out an entry that failed any run: its other runs prove nothing."""
    sound = {label: result for label, result in results.items() if not result["errors"]}
    return {label: [run[unit] for run in result["runs"]] for label, result in sound.items()}


def verdict(target, ours, rivals):
    best = target.best(rivals, key=rivals.get, default=None)
    comparison = f"{ours / rivals[best]:.2f}x {best}, " if best else ""
    if target.bound is None:
        return f"{comparison}no target"
    if target.relative and not best:
        return f"target {target}: nothing to compare with"
    figure = ours / rivals[best] if target.relative else ours
    return f"{comparison}target {target}: {'met' if target.is_met(figure) else 'MISSED'}"


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
