"""A model call's request parameters, under the names that the providers' APIs use."""

from math import isfinite
from typing import Any

from ..._json import DecodeError, loads, maybe_json

OWN_PARAMETERS = "agent_report.chat.parameters"
_PREFIX = "gen_ai.request."
# Attributes that hold all of a call's settings as one object.
_OBJECTS = (
    OWN_PARAMETERS,
    "llm.invocation_parameters",
    "invocation_params",
    "langfuse.observation.model.parameters",
)
_NUMBERS = """temperature top_p top_k seed frequency_penalty presence_penalty max_tokens
    max_completion_tokens""".split()  # noqa: SIM905
_OTHERS = ["stop", "tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort", "thinking"]
_NAMES = {name: name for name in _NUMBERS + _OTHERS} | {
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "reasoning.level": "reasoning_effort",
}
_ATTRIBUTES = {_PREFIX + stated: name for stated, name in _NAMES.items()}


def read_parameters(attributes: dict[str, Any]) -> dict[str, Any]:
    found = {_ATTRIBUTES[key]: value for key, value in attributes.items() if key in _ATTRIBUTES}
    for key in _OBJECTS:
        if isinstance(settings := maybe_json(attributes.get(key)), dict):
            found |= {_NAMES[name]: value for name, value in settings.items() if name in _NAMES}
    for name in found.keys() & {"tool_choice", "response_format", "thinking"}:
        found[name] = maybe_json(found[name])  # An attribute holds an object as JSON text.
    for name in found.keys() & _NUMBERS:
        found[name] = _number(found[name])
    if found.get("max_completion_tokens") is not None:  # Reasoning models refuse the older name.
        found.pop("max_tokens", None)
    return {name: value for name, value in found.items() if value is not None}


def _number(value: Any) -> float | None:
    """Langfuse states numbers as text, and a missing limit as "Infinity"."""
    if type(value) is str:
        try:
            value = loads(value)
        except DecodeError:
            return None
    return value if type(value) in (int, float) and isfinite(value) else None
