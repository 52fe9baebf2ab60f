"""Fuzz stored values, quantities, cron lines, settings and command lines with atheris."""

import re
import subprocess
import sys

from tests.chaos.targets import TARGETS


def add_arguments(parser):
    parser.add_argument("--seconds", type=int, default=60, help="For each target.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS))


def fuzz(name, corpus, options):
    corpus.mkdir()
    for number, example in enumerate(TARGETS[name].examples):
        (corpus / str(number)).write_text(example)
    flags = {
        "max_total_time": options.seconds,
        "seed": options.seed,
        "timeout": 10,
        "artifact_prefix": f"{corpus}-",
    }
    command = [sys.executable, "-m", "tests.chaos.fuzzer", name, corpus]
    done = subprocess.run(
        command + [f"-{flag}={value}" for flag, value in flags.items()],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    summary = re.search(r"^Done \d+ runs.*", done.stdout, re.MULTILINE)
    print(f"{name}:", summary[0] if summary else done.stdout[-3000:])
    return done.returncode == 0


def main(directory, options):
    passed = [fuzz(name, directory / name, options) for name in options.only]
    return all(passed)
