"""Take out the fence, the count and the turn, and see the checker catch each.

Every other check is shown a forged history with the fault that it is there to find.
"""

from tests.chaos import checker, forgeries
from tests.chaos.app.workflows import LEASE, awork, flaky, work
from tests.chaos.enqueuer import submit
from tests.chaos.history import History
from tests.chaos.world import WORKFLOWS, Host, World, wait_for


def outlive_a_lease(world, cut_off, other):
    """A worker comes back while the one that took over is still running its workflow."""
    cut_off.start().ready()
    submit(lambda label: awork.prepare(label, 3 * LEASE))
    assert wait_for(lambda: "\tstart\t" in (world.directory / "records").read_text(), 30)
    cut_off.proxy.flowing.clear()
    other.start()
    assert wait_for(lambda: world.count(f"{WORKFLOWS} WHERE claim = 2 AND name ~ 'awork'"), 30)
    cut_off.proxy.flowing.set()


def compete(world, *hosts):
    for host in [host.start() for host in hosts]:
        host.ready()
    submit(lambda label: work.using(queue="limited").prepare(label, 0.2), 30)


def back_off(world, host, _):
    host.start()
    submit(flaky.using(queue="serial").prepare, 5)


# What needs each guard, and the check that must object when that is gone.
SCENES = {
    "fence": (outlive_a_lease, "fenced"),
    "count": (compete, "limits"),
    "turn": (back_off, "order"),
}


def add_arguments(parser):
    parser.add_argument("--only", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument(
        "--intact", action="store_true", help="Leave the guards in, and expect no complaint."
    )


def play(directory, guard, intact):
    scene, check = SCENES[guard]
    with World(directory, LEASE=LEASE) as world:
        hosts = [Host(world, name, proxied=True) for name in "ab"]
        for host in hosts:
            host.variables["BREAK"] = "" if intact else guard
        scene(world, *hosts)
        wait_for(lambda: not world.unfinished(), 60, 0.2)
        violations = checker.check(History.read(world))
    if intact:
        print(f"With the {guard}:", violations or "no promise broken")
        return not violations
    found = violations.get(check)
    print(f"Without the {guard}:", f"caught. {found[0]:.90}" if found else "MISSED")
    return found


def main(directory, options):
    missed = forgeries.missed()
    print("Forged histories:", f"MISSED {missed}" if missed else "all caught")
    passed = [play(directory / guard, guard, options.intact) for guard in options.only]
    return all(passed) and not missed
