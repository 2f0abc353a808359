"""Codex CLI. A turn's span names the model, and the last event of each response has that call's usage."""

from ..messages.usage import read_counts
from .base import Dialect, ParsedSpan

_TURN = "session_task.turn"
_TURN_USAGE = "codex.turn.token_usage."


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    parsed.add_counts(read_counts(parsed.take_prefixed("codex.usage.") | parsed.take_prefixed(_TURN_USAGE)))
    if parsed.span.name == _TURN:
        parsed.kind, parsed.name = "agent", "Codex"
        parsed.take({"model": "request_model", "conversation.id": "session"})
    elif "call_id" in attributes and "tool_name" in attributes:  # The event that asks for a tool has no id.
        parsed.take({"tool_name": "tool", "call_id": "call_id"})
        if attributes.get("aborted") is True:
            parsed.set_data("state", "cancelled")


DIALECT = Dialect(20, _read, attribute_prefixes=("codex.usage.", "call_id"), name_prefixes=(_TURN,))
