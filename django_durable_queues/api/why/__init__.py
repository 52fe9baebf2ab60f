"""Why a workflow is not running: the first of the claim's rules that holds it back."""

from dataclasses import dataclass

from ...store.reports.situation import Situation
from .messages import Messages
from .rules import RULES, Code


@dataclass(frozen=True)
class Why:
    code: Code
    # Plain text in the active language: the evidence, then the remedy.
    message: str
    # The ids of the other workflows that the message names.
    related: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.message


def explain(situation: Situation) -> Why:
    say = Messages(situation)
    code, message = next(found for rule in RULES if (found := rule(situation, say)))
    return Why(code, message, tuple(dict.fromkeys(say.related)))
