"""Claude Code and the Claude Agent SDK. Spans are matched by name, since `span.type` may be absent."""

from ...model.span import Log
from ...model.step import PHASE
from ..messages.parse import first
from ..messages.usage import USAGE_NAMES, read_counts
from .base import Dialect, ParsedSpan, is_true

_PREFIX = "claude_code."
_WITHHELD = "<REDACTED>"
_COMMON = {
    "span.type": None,
    "duration_ms": None,
    "tool_name_safe": None,
    "tool_name": "tool",
    "tool_use_id": "call_id",
    "error": "error",
    "error_class": "error_type",
}
_REQUEST = {
    "model": "request_model",
    "request_id": "response_id",
    "stop_reason": "stop_reason",
    "attempt": "attempts",
    "cost_usd": "cost",
    "new_context": "prompt",
    "response.model_output": "reply",
}
_ARGUMENTS = ("file_path", "full_command", "skill_name", "subagent_type")
_HINT = (
    "Claude Code sends no whole prompts. For the rest, set OTEL_LOG_USER_PROMPTS, OTEL_LOG_TOOL_DETAILS and "
    "OTEL_LOG_TOOL_CONTENT to 1, and OTEL_LOGS_EXPORTER=otlp."
)


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    _drop_withheld(parsed)
    parsed.take(_COMMON)
    parsed.failed = not is_true(attributes.pop("success", True))
    parsed.name = parsed.span.name.removeprefix(_PREFIX)
    parsed.hint = _HINT
    match parsed.name:
        case "interaction":
            parsed.kind, parsed.name = "agent", parsed.agent or "Claude Code"
            parsed.take({"user_prompt": "input"})
        case "llm_request":
            parsed.kind = "chat"
            _read_request(parsed)
            parsed.take_events("gen_ai.request.attempt")
        case "tool":
            _read_tool(parsed)
        case "tool.execution" | "tool.blocked_on_user":
            parsed.kind, parsed.role, parsed.plumbing = "step", PHASE, True
            if attributes.get("decision") in ("reject", "cancelled"):
                parsed.set_data("state", "cancelled")
        case _:
            parsed.plumbing = parsed.tool is not None  # A hook names the tool that it ran for.


def _drop_withheld(parsed: ParsedSpan) -> None:
    parsed.take({key: None for key, value in parsed.attributes.items() if value == _WITHHELD})


def _read_request(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    parsed.take(_REQUEST)
    counts = {key: attributes.pop(key) for key in list(attributes) if key in USAGE_NAMES}
    parsed.add_counts(read_counts(counts, cache_apart=True))
    parsed.special_rate = attributes.get("speed") == "fast" or attributes.get("cache_ttl") == "1h"


def _read_tool(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    parsed.kind = "tool"
    parsed.take({"tool_input": "input", "new_context": "output"})
    arguments = {key: attributes.pop(key) for key in _ARGUMENTS if key in attributes}
    parsed.input = parsed.input or arguments or None
    for event in parsed.take_events("tool.output"):
        parsed.output = first(event.attributes, "content", "output", "diff")


def _read_log(log: Log, parsed: ParsedSpan) -> bool:
    if not any(isinstance(name, str) and name.startswith(_PREFIX) for name in (log.name, log.body)):
        return False
    _drop_withheld(parsed)
    match (log.name or log.body).removeprefix(_PREFIX):
        case "user_prompt":
            parsed.take({"prompt": "input"})
        case "assistant_response":
            parsed.target = "chat"
            parsed.take({"response": "reply", "request_id": "response_id"})
        case "api_request":
            parsed.target = "chat"
            _read_request(parsed)
        case "tool_result":
            parsed.target = "tool"
            parsed.take(
                {"tool_use_id": "call_id", "tool_input": "input", "tool_result_size_bytes": "output_bytes"}
            )
        case _:
            return False
    return True


DIALECT = Dialect(20, _read, name_prefixes=(_PREFIX,), read_log=_read_log)
