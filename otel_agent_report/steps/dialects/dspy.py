"""DSPy through OpenInference, which records a call's request and response as reprs."""

import re

from ..messages.payloads import read_payload
from ..messages.reprs import read_repr
from ..messages.responses import read_response
from .base import Dialect, ParsedSpan, as_object

_AGENTS = ("ReAct", "CodeAct", "ProgramOfThought", "RLM")
_INNER_LAYER = re.compile(r"Predict\(.*\)|\w*Adapter")


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    stated = attributes.get("openinference.span.kind")
    owner = parsed.span.name.rpartition(".")[0] or parsed.span.name
    if stated == "LLM":
        _read_call(parsed)
    elif stated == "TOOL":
        parsed.name = owner
    elif owner in _AGENTS:
        attributes["openinference.span.kind"], parsed.name = "AGENT", owner
    elif owner == "Predict" or _INNER_LAYER.fullmatch(owner):
        # The input is the whole trajectory as one string; the chat beneath has it as messages.
        parsed.plumbing = True
        attributes.pop("input.value", None)
        if owner != "Predict":
            attributes.pop("output.value", None)


def _read_call(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    prompt = as_object(read_payload(attributes.get("input.value"))).get("prompt")
    if str(prompt).startswith("Request("):
        parsed.add_request(read_repr(prompt))
    result = read_payload(attributes.get("output.value"))
    if str(result).startswith("Response(") and isinstance(fields := read_repr(result), dict):
        parsed.add_response(read_response({**fields, "role": "assistant", "content": fields.get("text")}))


# Before OpenInference, which keeps what is filled in here.
DIALECT = Dialect(5, _read, scopes=("openinference.instrumentation.dspy",))
