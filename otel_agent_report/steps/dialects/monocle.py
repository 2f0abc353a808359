"""Monocle, which describes a span by numbered entities and keeps its content and counts in events."""

from typing import Any

from ..._json import maybe_json
from ...model.step import EMBEDDING, RETRIEVAL
from ..messages.parse import as_list, first
from ..messages.usage import read_counts
from .base import Dialect, ParsedSpan

_KINDS = {
    "inference": "chat",
    "inference.framework": "chat",
    "agentic.invocation": "agent",
    "agentic.tool.invocation": "tool",
    "agentic.mcp.invocation": "tool",
    "embedding": EMBEDDING,
    "retrieval": RETRIEVAL,
}
_EVENTS = ("data.input", "data.output", "metadata")


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    stated = str(attributes.get("span.type"))
    parsed.kind, parsed.plumbing = _KINDS.get(stated, "step"), stated.endswith(".modelapi")
    parsed.take({"scope.agentic.session": "session"})
    fields = dict(pair for event in parsed.take_events(*_EVENTS) for pair in event.attributes.items())
    parsed.input, parsed.output = fields.pop("input", None), fields.pop("response", None)
    if parsed.kind in ("chat", EMBEDDING):
        _read_model_call(parsed, fields)
    elif parsed.kind != "step" or stated == "workflow":
        parsed.take({"entity.1.name": "name", "entity.1.description": "description"})


def _read_model_call(parsed: ParsedSpan, fields: dict[str, Any]) -> None:
    attributes = parsed.attributes
    for number in range(1, 4):
        kind = str(attributes.get(f"entity.{number}.type"))
        if kind.startswith("model."):
            parsed.model = attributes.get(f"entity.{number}.name")
        elif kind.startswith("inference."):
            parsed.provider = kind.removeprefix("inference.")
    from_anthropic = attributes["span.type"] == "inference" and parsed.provider == "anthropic"
    parsed.add_counts(read_counts(fields, cache_apart=from_anthropic))
    parsed.special_rate = from_anthropic and "cacheWriteTokens" not in parsed.counts  # They go unstated.
    if parsed.kind == "chat":
        parsed.stop_reason = fields.get("finish_reason")
        parsed.prompt, parsed.reply = _messages(parsed.input), _messages(parsed.output)


def _messages(raw: Any) -> list[Any] | None:
    return [_message(maybe_json(item)) for item in as_list(raw)] or None


def _message(item: Any) -> Any:
    """A message is {role: content}, and the content of a reply may be a list of tool calls."""
    if not isinstance(item, dict) or len(item) != 1:
        return item
    ((role, content),) = item.items()
    calls = [
        {"id": call.get("tool_id"), "name": name, "arguments": call.get("tool_arguments")}
        for call in map(maybe_json, as_list(content))
        if isinstance(call, dict) and (name := first(call, "tool_name", "tool_function"))
    ]
    return {"role": "assistant", "tool_calls": calls} if calls else {"role": role, "content": content}


DIALECT = Dialect(10, _read, attribute_prefixes=("monocle_apptrace.",), scopes=("monocle_apptrace",))
