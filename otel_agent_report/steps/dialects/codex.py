"""Codex CLI, which traces hundreds of its own functions for each turn. Content comes in log records."""

from ...model.span import Log
from ...model.step import HOLDS_TOOLS
from ..messages.usage import read_counts
from .base import Dialect, ParsedSpan, is_true

_TURN = "session_task.turn"
_REQUEST = "try_run_sampling_request"  # Its usage is on a span beneath it, that of the stream's last event.
_TURN_USAGE = "codex.turn.token_usage."
# Rust's `tracing` puts these on every span.
_RUNTIME = dict.fromkeys(("busy_ns", "idle_ns", "target", "thread.id", "thread.name"))


def _read(parsed: ParsedSpan) -> None:
    attributes, name = parsed.attributes, parsed.span.name
    if not str(attributes.get("target", "codex")).startswith("codex"):
        return
    parsed.take(_RUNTIME)
    parsed.add_counts(read_counts(parsed.take_prefixed("codex.usage.") | parsed.take_prefixed(_TURN_USAGE)))
    if name == _TURN:
        parsed.kind, parsed.name = "agent", "Codex"
        parsed.take({"model": "request_model", "conversation.id": "session"})
    elif name == _REQUEST:
        parsed.kind, parsed.role = "chat", HOLDS_TOOLS
        parsed.take({"model": "request_model"})
    elif "aborted" in attributes and "tool_name" in attributes:  # Spans within the call name the tool too.
        parsed.kind = "tool"
        parsed.take({"tool_name": "tool", "call_id": "call_id", "conversation.id": "session"})
        if is_true(attributes.pop("aborted")):
            parsed.set_data("state", "cancelled")
    else:
        parsed.plumbing = not parsed.counts


def _read_log(log: Log, parsed: ParsedSpan) -> bool:
    if log.attributes.get("event.name") != "codex.tool_result":
        return False
    parsed.target = "tool"
    parsed.take({"call_id": "call_id", "tool_name": "tool", "arguments": "input", "output": "output"})
    parsed.failed = not is_true(parsed.attributes.pop("success", True))
    return True


DIALECT = Dialect(
    20, _read, attribute_prefixes=("busy_ns", "codex.usage."), name_prefixes=(_TURN,), read_log=_read_log
)
