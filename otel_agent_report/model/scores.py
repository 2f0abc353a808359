"""A score, and its form as the GenAI conventions' evaluation event."""

import math
import re
from numbers import Number
from typing import Any, NamedTuple

ScoreValue = bool | int | float | str

EVENT = "gen_ai.evaluation.result"
NAME, VALUE, LABEL, COMMENT = (
    f"gen_ai.evaluation.{key}" for key in ("name", "score.value", "score.label", "explanation")
)
RESPONSE_ID = "gen_ai.response.id"  # Names what was scored, where the event has no span to point at.
MAX_LABEL_CHARS = 100
# Alone, these may go either way: a judge's `toxicity` is often true when its check passes.
FAULT_NOUNS = "hallucinations?|toxicity|bias|errors?|failures?|pii|profanity"
# The pages use this pattern too.
FAULT_NAMES = (
    "(?:(?:is|was|has)[ _-]?)?"
    "(?:hallucinat(?:ed|es|ing)|toxic|harmful|unsafe|biased|offensive|jailbroken|leaked|wrong|incorrect"
    "|crashed|failed|errored)"
    f"|(?:is|has|contains|num)[ _-]?(?:{FAULT_NOUNS})|(?:{FAULT_NOUNS})[ _-]?(?:rate|count)"
)


class Score(NamedTuple):
    """The order of the fields is the journal's format."""

    time_ns: int
    name: str
    value: ScoreValue
    comment: str | None = None
    label: str | None = None  # What the judge called a number, such as "relevant".


def score_value(value: Any) -> ScoreValue | None:
    """*value* as a boolean, a finite number or a short label; None if it is none of these."""
    if type(value).__module__ == "numpy" and value.shape == ():
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value) if 0 < len(value) <= MAX_LABEL_CHARS else None
    if isinstance(value, bool):
        return value
    try:
        number = float(value) if isinstance(value, Number) else math.nan  # type: ignore[arg-type]
    except (OverflowError, TypeError):
        return None
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def names_a_fault(name: str, value: object) -> bool:
    """Whether this is a score such as `hallucinated`. For any other, higher is taken to be better."""
    return isinstance(value, int | float) and re.fullmatch(FAULT_NAMES, name, re.IGNORECASE) is not None


def event_attributes(name: str, value: ScoreValue, comment: str | None) -> dict[str, Any]:
    """The conventions have no boolean. Like pydantic-evals, give it as both a number and a label."""
    attributes: dict[str, Any] = {NAME: name}
    if not isinstance(value, str):
        attributes[VALUE] = float(value)
    if isinstance(value, bool | str):
        attributes[LABEL] = value if isinstance(value, str) else "pass" if value else "fail"
    if comment:
        attributes[COMMENT] = comment
    return attributes
