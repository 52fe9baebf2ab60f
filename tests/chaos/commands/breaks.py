"""Take out the fence, the count and the turn, and see the checker catch each."""

from tests.chaos.breaks import BREAKS
from tests.chaos.run import run


def add_arguments(parser):
    parser.add_argument("--only", nargs="+", choices=BREAKS, default=list(BREAKS))


def main(directory, options):
    caught = []
    for name in options.only:
        _, check, faults, seconds = BREAKS[name]
        found = run(directory / name, 1, seconds, faults, name).violations.get(check)
        print(
            f"Without the {name}:",
            f"{len(found)} violations. {found[0]:.100}" if found else "MISSED",
        )
        caught.append(found)
    return all(caught)
