"""Laminar, whose spans state their type, input and output under `lmnr.span`."""

from ..messages.payloads import call_arguments
from .base import Dialect, ParsedSpan, kind_of

_FIELDS = {
    "lmnr.span.input": "input",
    "lmnr.span.output": "output",
    "lmnr.association.properties.session_id": "session",
    "lmnr.span.path": None,
    "lmnr.span.ids_path": None,
    "lmnr.span.parent_path": None,
    "lmnr.span.parent_ids_path": None,
}


def _read(parsed: ParsedSpan) -> None:
    stated = parsed.attributes.pop("lmnr.span.type", None)
    if parsed.kind == "step":
        parsed.kind = kind_of(stated)
    parsed.take(_FIELDS)
    parsed.input = call_arguments(parsed.input)
    if parsed.kind == "tool":
        parsed.take({"lmnr.association.properties.metadata.tool_call_id": "call_id"})


DIALECT = Dialect(20, _read, attribute_prefixes=("lmnr.span.",))
