"""smolagents through OpenInference."""

from ..content.payloads import read_payload
from ..content.reprs import read_repr
from ..content.responses import read_response
from .reading import Dialect, Reading


def _read(reading: Reading) -> None:
    attributes, name = reading.attributes, reading.span.name
    stated = attributes.get("openinference.span.kind")
    if stated == "AGENT":
        reading.name = name.removesuffix(".run")
    elif stated == "CHAIN" and name.startswith("Step "):
        reading.plumbing = True
        attributes.pop("input.value", None)  # The repr of a step that is still empty.
    elif stated == "LLM" and isinstance(message := read_payload(attributes.get("output.value")), dict):
        # Only the provider's own response has the cache counts, the id and the stop reason.
        response = read_response(read_repr(message.get("raw")))
        response.messages = []
        reading.fill_response(response)


# Before OpenInference, which keeps what is filled in here.
DIALECT = Dialect(5, _read, scopes=("openinference.instrumentation.smolagents",))
