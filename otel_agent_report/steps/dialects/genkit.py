"""Genkit, whose actions each record their whole input and output."""

from ..._json import maybe_json
from ...model.step import EMBEDDING, RETRIEVAL
from ..messages.responses import read_response
from .base import Dialect, ParsedSpan

_KINDS = {
    "flow": "workflow",
    "agent": "agent",
    "model": "chat",
    "tool": "tool",
    "tool.v2": "tool",
    "embedder": EMBEDDING,
    "retriever": RETRIEVAL,
}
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
    parsed.kind, parsed.plumbing = _KINDS.get(subtype, "step"), subtype == "util"
    parsed.take(_FIELDS)
    parsed.failed = attributes.pop("genkit:state", None) == "error"
    if "genkit:metadata:interrupt" in attributes:
        parsed.set_data("state", "paused")
    if parsed.kind in ("chat", EMBEDDING):
        parsed.request_model = parsed.name
    if parsed.kind == "chat":
        parsed.add_request(parsed.input)
        parsed.add_response(read_response(response := maybe_json(parsed.output)))
        if isinstance(response, dict):
            # A plugin passes on its provider's own response, which has the cache counts and the id.
            parsed.add_response(read_response(response.get("raw") or response.get("custom")))


DIALECT = Dialect(10, _read, attribute_prefixes=("genkit:",))
