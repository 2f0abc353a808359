"""Reading the scores that spans and log records carry, and masking them for the journal."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..model.scores import COMMENT, LABEL, NAME, VALUE, Score, score_value
from .masking.masker import Masker

_VERDICTS = {("pass", 1): True, ("true", 1): True, ("fail", 0): False, ("false", 0): False}


def read_score(
    time_ns: int, name: Any, value: Any, label: Any = None, comment: Any = None
) -> tuple[Score, ...]:
    """The one score that these raw fields state, or none: an evaluator that failed gives no value."""
    value, label = score_value(value), score_value(label)
    if value is not None and (verdict := _VERDICTS.get((str(label).lower(), value))) is not None:
        value, label = verdict, None
    elif value is None:
        value, label = label, None
    if value is None or not (name and isinstance(name, str)):
        return ()
    return (Score(time_ns, name, value, str(comment) if comment else None, label and str(label)),)


def read_event(time_ns: int, attributes: Mapping[str, Any]) -> tuple[Score, ...]:
    return read_score(time_ns, *map(attributes.get, (NAME, VALUE, LABEL, COMMENT)))


def masked_scores(scores: Iterable[Score], masker: Masker, content: bool) -> list[list[Any]]:
    """Without *content*, only numbers and booleans are kept."""
    return [
        [
            time_ns,
            masker.name("name", name),
            masker.name("score", value) if isinstance(value, str) else value,
            masker.text("comment", comment) if comment and content else None,
            masker.name("score", label) if label and content else None,
        ]
        for time_ns, name, value, comment, label in scores
        if content or not isinstance(value, str)
    ]
