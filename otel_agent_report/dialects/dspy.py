"""DSPy through OpenInference, which records a call's request and response as reprs."""

import re

from ..content.payloads import read_payload
from ..content.reprs import read_repr
from ..content.responses import read_request, read_response
from .reading import Dialect, Reading

_AGENTS = ("ReAct", "CodeAct", "ProgramOfThought", "RLM")
_INNER_LAYER = re.compile(r"Predict\(.*\)|\w*Adapter")


def _read(reading: Reading) -> None:
    attributes = reading.attributes
    stated = attributes.get("openinference.span.kind")
    owner = reading.span.name.rpartition(".")[0] or reading.span.name
    if stated == "LLM":
        _read_call(reading)
    elif stated == "TOOL":
        reading.name = owner
    elif owner in _AGENTS:
        attributes["openinference.span.kind"], reading.name = "AGENT", owner
    elif owner == "Predict" or _INNER_LAYER.fullmatch(owner):
        # Each is given the whole trajectory so far as one string, which the chat beneath holds as messages.
        reading.plumbing = True
        attributes.pop("input.value", None)
        if owner != "Predict":
            attributes.pop("output.value", None)


def _read_call(reading: Reading) -> None:
    attributes = reading.attributes
    given = read_payload(attributes.get("input.value"))
    prompt = given.get("prompt") if isinstance(given, dict) else None
    if isinstance(prompt, str) and prompt.startswith("Request("):
        reading.fill_request(read_request(read_repr(prompt)))
    result = read_payload(attributes.get("output.value"))
    if (
        isinstance(result, str)
        and result.startswith("Response(")
        and isinstance(fields := read_repr(result), dict)
    ):
        reading.fill_response(read_response({**fields, "role": "assistant", "content": fields.get("text")}))


# Before OpenInference, which keeps what is filled in here.
DIALECT = Dialect(5, _read, scopes=("openinference.instrumentation.dspy",))
