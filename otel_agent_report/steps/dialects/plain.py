"""Spans of no convention, which state a call under the names of a provider's own response."""

from ..messages.parse import first
from ..messages.responses import stated_cost
from ..messages.usage import flatten_usage, read_counts
from .base import Dialect, ParsedSpan, as_object

_USAGE = ("usage", "token_usage", "tokenUsage", "gen_ai.usage", "llm.usage")
_TOOL_NAMES = ("toolName", "tool_name")
_CALL_IDS = ("toolCallId", "tool_call_id")
_SESSION = dict.fromkeys(("sessionId", "session_id"), "session")
_TOOL_FIELDS = dict.fromkeys(_TOOL_NAMES, "tool") | dict.fromkeys(_CALL_IDS, "call_id") | _SESSION
_MODEL_FIELDS = {
    "model": "model",
    "provider": "provider",
    **dict.fromkeys(("responseId", "response_id"), "response_id"),
    **dict.fromkeys(("stopReason", "stop_reason", "finishReason", "finish_reason"), "stop_reason"),
    **_SESSION,
}


def _read(parsed: ParsedSpan) -> None:
    if not (attributes := parsed.attributes):
        return
    has_usage = parsed.kind != "tool" and any(key.startswith(_USAGE) for key in attributes)
    if has_usage and any(_read_usage(parsed, name) for name in _USAGE):
        parsed.take(_MODEL_FIELDS)
    elif parsed.kind == "step" and not parsed.plumbing and parsed.role is None:
        tool = first(attributes, *_TOOL_NAMES)
        # A name alone is not enough: hooks and guards name a tool too.
        if tool == parsed.span.name or (tool and first(attributes, *_CALL_IDS)):
            parsed.take(_TOOL_FIELDS)


def _read_usage(parsed: ParsedSpan, name: str) -> bool:
    """Read the attribute *name*, an object, and those under it, if they count tokens."""
    attributes = parsed.attributes
    keys = [key for key in attributes if key.startswith(name + ".")] if "." not in name else []
    usage = as_object(attributes.get(name)) | {key[len(name) + 1 :]: attributes[key] for key in keys}
    # Disks and networks have a usage with an input and an output too.
    is_models = parsed.kind == "chat" or parsed.model or parsed.request_model or "model" in attributes
    if not (counts := read_counts(usage)) or not (is_models or any("token" in key.lower() for key in usage)):
        return False
    parsed.add_counts(counts)
    parsed.add_cost_parts(flatten_usage(usage).get("cost.total", stated_cost(usage)))
    parsed.take(dict.fromkeys((*keys, name)))
    return True


DIALECT = Dialect(50, _read, attribute_prefixes=(*_USAGE, *_TOOL_NAMES))
