"""Claude Code and the Claude Agent SDK. Spans are known by name, since `span.type` comes and goes."""

from ..content.messages import first
from ..content.usage import USAGE_NAMES, read_usage
from ..model.span import Log
from ..model.step import PHASE
from .reading import Dialect, Reading, is_true

_PREFIX = "claude_code."
_WITHHELD = "<REDACTED>"
_COMMON: dict[str, str | None] = {
    "span.type": None,
    "duration_ms": None,
    "tool_name_safe": None,
    "tool_name": "tool",
    "tool_use_id": "call_id",
    "error": "error",
    "error_class": "error_type",
}
_REQUEST: dict[str, str | None] = {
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


def _read(reading: Reading) -> None:
    attributes = reading.attributes
    _drop_withheld(reading)
    reading.take(_COMMON)
    reading.failed = not is_true(attributes.pop("success", True))
    reading.name = reading.span.name.removeprefix(_PREFIX)
    reading.hint = _HINT
    match reading.name:
        case "interaction":
            reading.kind, reading.name = "agent", reading.agent or "Claude Code"
            reading.take({"user_prompt": "input"})
        case "llm_request":
            reading.kind = "chat"
            _read_request(reading)
            reading.events = tuple(
                event for event in reading.events if event.name != "gen_ai.request.attempt"
            )
        case "tool":
            _read_tool(reading)
        case "tool.execution" | "tool.blocked_on_user":
            reading.kind, reading.role, reading.plumbing = "step", PHASE, True
            if attributes.get("decision") in ("reject", "cancelled"):
                reading.set("state", "cancelled")


def _drop_withheld(reading: Reading) -> None:
    for key in [key for key, value in reading.attributes.items() if value == _WITHHELD]:
        del reading.attributes[key]


def _read_request(reading: Reading) -> None:
    attributes = reading.attributes
    reading.take(_REQUEST)
    counts = {key: attributes.pop(key) for key in list(attributes) if key in USAGE_NAMES}
    reading.usage = read_usage(counts, cache_apart=True) or reading.usage
    reading.special_rate = attributes.get("speed") == "fast" or attributes.get("cache_ttl") == "1h"


def _read_tool(reading: Reading) -> None:
    attributes = reading.attributes
    reading.kind = "tool"
    reading.take({"tool_input": "input", "new_context": "output"})
    arguments = {key: attributes.pop(key) for key in _ARGUMENTS if key in attributes}
    reading.input = reading.input or arguments or None
    for event in reading.events:
        if event.name == "tool.output":
            reading.output = first(event.attributes, "content", "output", "diff")
    reading.events = tuple(event for event in reading.events if event.name != "tool.output")


def _read_log(log: Log, reading: Reading) -> bool:
    if not any(isinstance(name, str) and name.startswith(_PREFIX) for name in (log.name, log.body)):
        return False
    _drop_withheld(reading)
    match (log.name or log.body).removeprefix(_PREFIX):
        case "user_prompt":
            reading.take({"prompt": "input"})
        case "assistant_response":
            reading.target = "chat"
            reading.take({"response": "reply", "request_id": "response_id"})
        case "api_request":
            reading.target = "chat"
            _read_request(reading)
        case "tool_result":
            reading.target = "tool"
            reading.take(
                {"tool_use_id": "call_id", "tool_input": "input", "tool_result_size_bytes": "output_bytes"}
            )
        case _:
            return False
    return True


DIALECT = Dialect(20, _read, name_prefixes=(_PREFIX,), read_log=_read_log)
