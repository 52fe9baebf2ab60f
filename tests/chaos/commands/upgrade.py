"""Upgrade a running system from an earlier commit to this checkout, and check the promises."""

import subprocess
import time

from tests.chaos.faults import LEASE
from tests.chaos.run import Run
from tests.chaos.world import ROOT, World

PACKAGE = "django_durable_queues"
# How long each stage runs.
STAGE = 2


def add_arguments(parser):
    parser.add_argument("--from", dest="commit", default="HEAD", help="Such as the last release.")


def check_out(commit, directory):
    """That commit's package, with this checkout's project."""
    directory.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, PACKAGE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
    (directory / "tests").symlink_to(ROOT / "tests")
    return directory


def main(directory, options):
    old = check_out(options.commit, directory / "old")
    for migration in old.glob(f"{PACKAGE}/migrations/0*.py"):
        present = ROOT / migration.relative_to(old)
        if not present.exists() or present.read_bytes() != migration.read_bytes():
            print(
                f"{migration.name} has been rewritten since {options.commit}, so none can upgrade."
            )
            return False
    with World(directory / "upgrade", root=old, LEASE=LEASE) as world:
        run = Run(world)
        for each in run.hosts + run.clients:
            each.root = old
        run.start()
        time.sleep(STAGE)
        world.manage("migrate")
        for group in ([run.hosts[0], run.clients[1]], [*run.hosts[1:]]):
            time.sleep(STAGE)
            for each in group:
                each.stop()
                each.root = ROOT
                each.start()
        time.sleep(STAGE)
        result = run.finish()
    print(f"From {options.commit}: {result}")
    return not result.violations
