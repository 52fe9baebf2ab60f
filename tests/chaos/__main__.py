"""python -m tests.chaos [COMMAND]. With none, `faults` runs."""

import argparse
import os
import pkgutil
import shutil
import signal
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import django

from tests.chaos import commands

COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]


def main():
    for name in [name for name in os.environ if name.startswith("DURABLE_QUEUES_")]:
        del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ |= {
        "DJANGO_SETTINGS_MODULE": "tests.chaos.app.settings",
        "DURABLE_QUEUES_LEASE": "3",
    }
    django.setup()
    parser = argparse.ArgumentParser(prog="python -m tests.chaos")
    subparsers = parser.add_subparsers(required=True)
    for name in COMMANDS:
        module = import_module(f"tests.chaos.commands.{name}")
        command = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(main=module.main)
        module.add_arguments(command)
    given = sys.argv[1:]
    named = given and given[0] in (*COMMANDS, "-h", "--help")
    options = parser.parse_args(given if named else ["faults", *given])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    directory = Path(tempfile.mkdtemp(prefix="durable-queues-chaos-"))
    if not options.main(directory, options):
        sys.exit(f"Failed. The logs and records are in {directory}.")
    shutil.rmtree(directory)


main()
