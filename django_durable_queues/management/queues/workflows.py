"""Looking at workflows."""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ... import arguments, readable, values
from ...api.handles import Handle, get_handle
from ...models import Failure, WorkflowStatus
from ...store.reports import filters
from ...store.timeline import timeline
from ..arguments import count
from . import selection
from .base import Report, Subcommand
from .display import block, cell, section, table

# How many of a workflow's steps, failures and children are printed. JSON has them all.
MAX_SHOWN = 50
FIELDS = (
    *("id", "name", "queue", "state", "priority", "attempt", "partition_key", "idempotency_key"),
    *("dedup_key", "labels", "worker", "parent", "created_at", "due_at", "expires_at"),
    *("started_at", "finished_at"),
)


class Why(Subcommand):
    """Say why a workflow is not running, and what would let it."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("id", type=selection.workflow_id, metavar="ID")

    def run(self) -> Report:
        why = get_handle(self.flags.id).why()
        return Report({"id": self.flags.id, **asdict(why)}, [f"{why.code}: {why.message}"])


class List(Subcommand):
    """List workflows, newest first. With only --state enqueued, in the order of the line."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("--limit", type=count, default=50, metavar="N", help="Default: 50.")
        selection.add_filters(parser)

    def run(self) -> Report:
        in_line, limit = self.flags.state == ["enqueued"], self.flags.limit
        # An id starts with the time of its enqueue, and has an index.
        found = selection.filtered(self.flags).order_by("rank" if in_line else "-id")
        ids = list(found.values_list("id", flat=True)[: limit + 1])
        rows = list(
            WorkflowStatus.objects.filter(id__in=ids[:limit])
            .order_by(*["rank"] if in_line else ["-created_at", "-position"])
            .values(*FIELDS, error_type=filters.last_error())
        )
        if len(ids) > limit:
            self.note(f"These are the first {limit:,}. Raise --limit for more.")
        titles = {"id": "id", "state": "state", "queue": "queue", "name": "name"}
        titles |= {"key": "partition_key", "attempt": "attempt", "created": "created_at"}
        titles |= {"last error": "error_type"}
        shown = [{title: row[field] for title, field in titles.items()} for row in rows]
        return Report(rows, table(shown) or ["No workflow matches."])


class Show(Subcommand):
    """Show one workflow, with its arguments, result, steps and errors."""

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("id", type=selection.workflow_id, metavar="ID")

    def run(self) -> Report:
        id = self.flags.id
        row = selection.by_ids([id]).values(*FIELDS, "arguments", "result").get()
        facts = {name: row[name] for name in FIELDS} | {"state": Handle(id).status()}
        why = Handle(id).why()
        failures = Failure.objects.filter(workflow=id).order_by("id")
        children = WorkflowStatus.objects.filter(parent=id).order_by("position")
        data = {
            **facts,
            "why": asdict(why),
            "arguments": _decoded(row["arguments"], _arguments),
            "result": row["result"] and _decoded(row["result"], values.decode),
            "steps": [_step(number, call) for number, call in enumerate(timeline(id), 1)],
            "failures": list(
                failures.values("attempt", "at", "error_type", "message", "traceback")
            ),
            "offspring": list(children.values("id", "relation", "state", "name")),
        }
        lines = [
            f"{name.removesuffix('_at').replace('_', ' ').capitalize() + ':':17}{cell(value)}"
            for name, value in facts.items()
            if value is not None
        ]
        lines += section("Why", [f"{why.code}: {why.message}"])
        lines += section("Arguments", block(readable.call(row["arguments"]) or row["arguments"]))
        if row["result"] is not None:
            lines += section("Result", block(readable.value(row["result"]) or row["result"]))
        for part in ("steps", "offspring"):
            lines += section(_title(part, data[part]), table(data[part][-MAX_SHOWN:]))
        for failure in data["failures"][-MAX_SHOWN:]:
            text = failure["traceback"] or f"{failure['error_type']}: {failure['message']}"
            lines += section(f"Attempt {failure['attempt']}, {cell(failure['at'])}", block(text))
        return Report(data, lines)


def _title(part: str, rows: list[Any]) -> str:
    cut = f" (the last {MAX_SHOWN} of {len(rows):,})" * (len(rows) > MAX_SHOWN)
    return part.capitalize() + cut


def _arguments(text: str) -> dict[str, Any]:
    return dict(zip(["args", "kwargs"], arguments.decode(text), strict=True))


def _decoded(text: str, decode: Callable[[str], Any]) -> Any:
    """What this code cannot decode is given as it is stored."""
    try:
        return decode(text)
    except ValueError, LookupError:
        return text


def _step(number: int, call: list[Any]) -> dict[str, object]:
    first, last = call[0], call[-1]
    return {
        "number": number,
        "name": first.name,
        "state": "unfinished" if last.part else "failed" if last.failed else "succeeded",
        "started": first.started_at,
        "duration": None if last.part else last.finished_at - first.started_at,
    }
