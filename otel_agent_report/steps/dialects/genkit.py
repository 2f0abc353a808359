"""Genkit, whose actions each record their whole input and output."""

from ...model.step import EMBEDDING
from ..messages.responses import read_response
from .base import Dialect, ParsedSpan, as_object, kind_of

_KINDS = {"flow": "workflow", "model": "chat", "tool.v2": "tool", "embedder": EMBEDDING}
_FIELDS = {
    "genkit:name": "name",
    "genkit:input": "input",
    "genkit:output": "output",
    "genkit:sessionId": "session",
    "genkit:error": "error",
    "genkit:key": None,
    "genkit:path": None,
    "genkit:isRoot": None,
}


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    stated = attributes.pop("genkit:type", None)
    subtype = str(attributes.pop("genkit:metadata:subtype", stated))
    parsed.kind, parsed.plumbing = kind_of(subtype, _KINDS.get(subtype, "step")), subtype == "util"
    parsed.take(_FIELDS)
    parsed.failed = attributes.pop("genkit:state", None) == "error"
    if "genkit:metadata:interrupt" in attributes:
        parsed.set_data("state", "paused")
    if parsed.kind in ("chat", EMBEDDING):
        parsed.request_model = parsed.name
    if parsed.kind == "chat":
        parsed.add_exchange(parsed.input, parsed.output)
        # A plugin passes on its provider's own response, which has the cache counts and the id.
        response = as_object(parsed.output)
        parsed.add_response(read_response(response.get("raw") or response.get("custom")))


DIALECT = Dialect(10, _read, attribute_prefixes=("genkit:",))
