"""Judging and scores, as the GenAI conventions, OpenInference, pydantic-evals and our helper state them."""

from collections.abc import Mapping
from typing import Any

from ..._json import maybe_json
from ...model.scores import COMMENT, EVENT, LABEL, NAME, RESPONSE_ID, VALUE, Score, score_value
from ...model.span import Log
from ...model.step import COVERS_SIBLINGS
from .base import Dialect, ParsedSpan, as_object, objects_in

_OWN = "agent_report.evaluation"
_FEEDBACK = {f"{scope}{word}s.": word for scope in ("", "trace.") for word in ("evaluation", "annotation")}
_VERDICTS = {("pass", 1): True, ("true", 1): True, ("fail", 0): False, ("false", 0): False}


def _read(parsed: ParsedSpan) -> None:
    attributes, span = parsed.attributes, parsed.span
    time_ns = span.end_ns or span.start_ns
    if _OWN in attributes:
        parsed.name = parsed.evaluation = attributes.pop(_OWN)
        parsed.role = COVERS_SIBLINGS if attributes.pop(f"{_OWN}.covers_siblings", None) else None
    elif attributes.get("openinference.span.kind") == "EVALUATOR":
        parsed.evaluation = span.name
        parsed.scores += _evaluator_scores(time_ns, span.name, maybe_json(attributes.get("output.value")))
    elif span.scope == "pydantic-evals":
        _read_pydantic_evals(parsed, time_ns)
    if NAME in attributes:
        stated = {key: attributes.pop(key, None) for key in (NAME, VALUE, LABEL, COMMENT)}
        parsed.scores += _read_event(time_ns, stated)
    for prefix, word in _FEEDBACK.items():
        if f"{prefix}0.{word}.name" in attributes:
            items = [item.get(word) for item in objects_in(parsed.take_flattened(prefix))]
            parsed.scores += _evaluator_scores(time_ns, None, items)


def _evaluator_scores(time_ns: int, name: str | None, output: Any) -> tuple[Score, ...]:
    """From what an evaluator returned: Phoenix's list of scores, one such score, or a bare value."""
    if isinstance(output, list):
        return sum((_evaluator_scores(time_ns, name, item) for item in objects_in(output)), ())
    if isinstance(output, dict):
        return _read_score(
            time_ns, output.get("name", name), *map(output.get, ("score", "label", "explanation"))
        )
    try:  # The attribute is text, whatever was returned.
        output = float(output)
    except (TypeError, ValueError):
        output = {"true": True, "false": False, "none": None, "null": None}.get(str(output).lower(), output)
    return _read_score(time_ns, name, output)


def _read_pydantic_evals(parsed: ParsedSpan, time_ns: int) -> None:
    attributes = parsed.attributes
    if "evaluator_name" in attributes:
        parsed.name = parsed.evaluation = attributes.pop("evaluator_name")
    elif "case_name" in attributes:
        parsed.kind, parsed.name = "workflow", attributes.pop("case_name")
        parsed.take({"inputs": "input", "output": "output"})
        parsed.meta = {"case": attributes.get("test.case.name", parsed.name)}
        for key in ("assertions", "scores", "labels"):
            for name, result in as_object(attributes.pop(key, None)).items():
                parsed.scores += _read_score(time_ns, name, result.get("value"), None, result.get("reason"))


def _read_score(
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


def _read_event(time_ns: int, attributes: Mapping[str, Any]) -> tuple[Score, ...]:
    return _read_score(time_ns, *map(attributes.get, (NAME, VALUE, LABEL, COMMENT)))


def take_score_events(parsed: ParsedSpan) -> None:
    for event in parsed.take_events(EVENT):
        parsed.scores += _read_event(event.time_ns, event.attributes)


def _read_log(log: Log, parsed: ParsedSpan) -> bool:
    if log.name == EVENT:
        parsed.scores = _read_event(log.time_ns, log.attributes)
        parsed.response_id = log.attributes.get(RESPONSE_ID)
    return log.name == EVENT


# First, since later dialects consume the attributes that it looks at.
DIALECT = Dialect(
    -10,
    _read,
    attribute_prefixes=(_OWN, NAME, "openinference.span.kind", *_FEEDBACK),
    scopes=("pydantic-evals",),
    read_log=_read_log,
)
