import json
import math
from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any, NoReturn

from django.core.management.base import CommandError

from ...api import registry
from ...api.handles import Handle
from ...api.options import Using
from ...exceptions import WorkflowCancelled, WorkflowFailed
from ...text import shorten
from ..arguments import duration, future, typed
from . import selection
from .base import Exit, Report, Subcommand, misuse
from .display import block


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{text!r:.80} is not valid JSON: {error}.") from None


@typed
def value(text: str) -> Any:
    """JSON, or else text. Broken JSON is refused, and so is a number that would lose digits."""
    try:
        found = _json(text)
    except ValueError:
        if text.lstrip().startswith(("[", "{", '"')):
            raise
        return text
    if isinstance(found, float) and repr(found) != text.strip():
        raise ValueError(f"{text!r:.80} would become {found!r}. Write that, or '\"{text:.80}\"'.")
    return found


def _json_of(kind: type, example: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if not isinstance(found := _json(text), kind):
            raise ValueError(f"{text!r:.80} is not JSON of the form {example}.")
        return found

    return typed(parse)


class Enqueue(Subcommand):
    """Enqueue a workflow, and print its id."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("name", type=selection.name, metavar="NAME", help="The name's end is enough.")
        add("values", nargs="*", type=value, metavar="ARGUMENT", help="JSON, or else text.")
        for flag, kind, example in [("args", list, '[1, "a"]'), ("kwargs", dict, '{"n": 1}')]:
            # Django keeps the name `args` for itself.
            add(
                f"--{flag}",
                dest=f"json_{flag}",
                type=_json_of(kind, example),
                metavar="JSON",
                help=f"Such as '{example}'.",
            )
        meaning = "Wait for the result, for this long at most, and print it after the id."
        add("--wait", nargs="?", type=duration, const=math.inf, metavar="DURATION", help=meaning)
        add = parser.add_argument_group("options", "As those of using().").add_argument
        add("--queue", type=selection.name)
        add("--priority", type=int, metavar="N")
        for flag in ("--run-after", "--expires"):
            add(flag, type=future, metavar="TIME")
        for flag in ("--idempotency-key", "--partition-key", "--dedup-key"):
            add(flag, type=selection.key, metavar="KEY")
        for flag in ("--debounce", "--timeout"):
            add(flag, type=duration, metavar="DURATION")
        add("--label", dest="labels", action="append", type=selection.key, metavar="LABEL")

    def run(self) -> Report:
        flags = self.flags
        if flags.values and flags.json_args is not None:
            raise misuse("Give arguments one by one or as --args, not both.")
        workflow: Any = registry.workflows[selection.declared_name(flags.name)]
        options: Any = {name: getattr(flags, name, None) for name in Using.__annotations__}
        try:
            args, kwargs = flags.json_args or flags.values, flags.json_kwargs or {}
            handle = workflow.using(**options).enqueue(*args, **kwargs)
        except (TypeError, ValueError) as error:
            raise CommandError(error) from None
        if not handle.created:
            self.note("The key matched an earlier workflow, so none was added.")
        report = Report({"id": handle.id, "created": handle.created}, [handle.id])
        return report if flags.wait is None else self.wait(handle)

    def wait(self, handle: Handle[Any]) -> Report:
        self.note(f"Waiting for {handle.id}.")
        result = error = None
        try:
            result = handle.result(None if self.flags.wait == math.inf else self.flags.wait)
        except (WorkflowFailed, WorkflowCancelled) as ending:
            error = CommandError(shorten(str(ending), 1000))
        except TimeoutError:
            error = CommandError(f"It has not ended. {handle.why()}", returncode=Exit.TIMEOUT)
        data = {"id": handle.id, "created": handle.created, "state": handle.status()}
        lines = [handle.id, *([] if error else block(repr(result)))]
        return Report({**data, "result": result}, lines, error)
