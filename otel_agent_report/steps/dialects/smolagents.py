"""smolagents through OpenInference."""

from ..messages.payloads import read_payload
from ..messages.reprs import read_repr
from ..messages.responses import read_response
from .base import Dialect, ParsedSpan


def _read(parsed: ParsedSpan) -> None:
    attributes, name = parsed.attributes, parsed.span.name
    stated = attributes.get("openinference.span.kind")
    if stated == "AGENT":
        parsed.name = name.removesuffix(".run")
    elif stated == "CHAIN" and name.startswith("Step "):
        parsed.plumbing = True
        attributes.pop("input.value", None)  # The repr of a step that is still empty.
    elif stated == "LLM" and isinstance(message := read_payload(attributes.get("output.value")), dict):
        # Only the provider's own response has the cache counts, the id and the stop reason.
        response = read_response(read_repr(message.get("raw")))
        response.messages = []
        parsed.add_response(response)


# Before OpenInference, which keeps what is filled in here.
DIALECT = Dialect(5, _read, scopes=("openinference.instrumentation.smolagents",))
