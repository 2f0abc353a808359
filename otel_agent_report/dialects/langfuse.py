"""The Langfuse SDK's observations."""

from typing import Any

from ..content.payloads import call_arguments
from ..content.responses import read_request, read_response
from ..content.usage import count, read_usage_object
from ..model.jsonio import parsed
from . import langchain
from .reading import Dialect, Reading

_KINDS = {"generation": "chat", "agent": "agent", "tool": "tool"}
_FIELDS: dict[str, str | None] = {
    "langfuse.observation.input": "input",
    "langfuse.observation.output": "output",
    "langfuse.trace.input": "input",
    "langfuse.trace.output": "output",
    "langfuse.observation.model.name": "model",
    "langfuse.session.id": "session",
    "langfuse.internal.is_app_root": None,
    "langfuse.internal.as_root": None,
}
_METADATA = "langfuse.observation.metadata."


def _read(reading: Reading) -> None:
    attributes = reading.attributes
    stated = str(attributes.pop("langfuse.observation.type", None)).lower()
    reading.kind = _KINDS.get(stated, reading.kind)
    reading.take(_FIELDS)
    if attributes.get("langfuse.observation.level") == "ERROR":
        reading.failed = True
        reading.take({"langfuse.observation.status_message": "error", "langfuse.observation.level": None})
    reading.usage = (
        _usage(parsed(attributes.pop("langfuse.observation.usage_details", None))) or reading.usage
    )
    if isinstance(costs := parsed(attributes.get("langfuse.observation.cost_details")), dict):
        parts = [cost for cost in costs.values() if isinstance(cost, int | float)]
        reading.cost = costs.get("total", sum(parts))
    if reading.kind == "chat":
        reading.fill_request(read_request(call_arguments(reading.input)))
        reading.fill_response(read_response(reading.output))
        reading.input = reading.output = None
    else:
        reading.input = call_arguments(reading.input)
        metadata = {key.removeprefix(_METADATA): value for key, value in attributes.items()}
        if reading.kind == "tool":
            langchain.read_tool(reading, metadata)
        elif stated in ("chain", "agent") and "langgraph_node" in metadata:
            langchain.read_chain(reading, reading.span.name, metadata)
    reading.hint = "Set LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true, or give the generation its input."


def _usage(details: Any) -> dict[str, int]:
    if isinstance(details, dict):
        # In Langfuse's own form each key is a separate share: `input` leaves out `input_cache_read`.
        for side in ("input", "output"):
            if side in details:
                shares = [key for key in details if side in key.split("_")]
                details = {**details, side: sum(count(details[key]) or 0 for key in shares)}
    return read_usage_object(details)


DIALECT = Dialect(10, _read, attribute_prefixes=("langfuse.",))
